"""Scores from the candidates' roles alone, which start a shortlist where there is no model."""

import numpy as np
import scipy.sparse
import torch
from torch import Tensor

from kgc_pyg.evidence.adjacency import Adjacency
from kgc_pyg.evidence.roles import Roles, incidence
from kgc_pyg.nn.scoring import Queries, Scorer

_LEADERS = 256


class RolePrior(Scorer):
    """How often a candidate answers the relation, plus how well its other roles go with that."""

    def __init__(self, graph: Adjacency, roles: Roles) -> None:
        self.num_nodes, self.device, self.graph = graph.num_nodes, torch.device("cpu"), graph
        counts, shares = incidence(graph), incidence(graph)
        counts.data = np.diff(graph.first_edge).astype(np.float64)
        shares.data /= np.diff(graph.first_group)[graph.entity]
        self._entities = scipy.sparse.hstack([counts, shares], format="csr")
        own = scipy.sparse.eye_array(graph.num_directed)
        self._roles = scipy.sparse.hstack([own, roles.matrix()], format="csr")
        self._popularity = 0.1 * np.log1p(graph.degrees())
        self._leaders: dict[int, tuple[Tensor, Tensor]] = {}

    def queries(self, anchor: Tensor, relation: Tensor) -> Queries:
        return (self.graph.inverse(relation),)

    def _link(self, fit: np.ndarray, entities: np.ndarray) -> Tensor:
        return torch.from_numpy(np.log(fit + 1e-3) + self._popularity[entities]).float()

    def scores(self, queries: Queries, candidates: Tensor) -> Tensor:
        roles, row = queries[0].unique(return_inverse=True)
        entities = candidates[:, 0].numpy()
        fit = self._entities[entities] @ self._roles[roles.numpy()].toarray().T
        return self._link(fit.T, entities).contiguous().index_select(0, row)

    def shortlist(self, queries: Queries) -> tuple[Tensor, Tensor]:
        roles, row = queries[0].unique(return_inverse=True)
        entities = torch.arange(self.num_nodes)[:, None]
        for role in set(roles.tolist()) - self._leaders.keys():
            scores = self.scores((torch.tensor([role]),), entities)[0]
            self._leaders[role] = scores.topk(min(_LEADERS, self.num_nodes))
        scores, leaders = map(torch.stack, zip(*(self._leaders[x] for x in roles.tolist())))
        return leaders[row], scores[row]

    def pairs(self, queries: Queries, candidates: Tensor) -> Tensor:
        return self.listed(queries, candidates)[:, 0]

    def listed(self, queries: Queries, index: Tensor) -> Tensor:
        scores = torch.empty(index.shape)
        for role in queries[0].unique().tolist():
            rows = queries[0] == role
            entities = index[rows].flatten().numpy()
            fit = self._entities[entities] @ self._roles[[role]].toarray()[0]
            scores[rows] = self._link(fit, entities).view(-1, index.size(1))
        return scores
