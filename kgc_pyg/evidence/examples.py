"""Queries whose answers the evidence has not seen, to fit a ranker on."""

import math
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import pandas as pd
import torch
import torch.nn.functional as F
from torch import Tensor

from kgc_pyg.data.graph import Triples
from kgc_pyg.data.keys import pack, unpack
from kgc_pyg.data.known import KnownTriples, both_sides
from kgc_pyg.evidence.examiner import QUERIES_AT_ONCE, Examiner, Size
from kgc_pyg.evidence.network import LEAST_STEPS, Network, fit
from kgc_pyg.evidence.path_features import NONE

_BATCH = 64
_SMOOTHING = 0.02


@dataclass
class Examples:
    """Attributes:
    anchor, relation, candidates, features, scores, cut: The queries, as in `Shortlists`.
    true: `[queries, n]`, which candidates are hidden answers.
    hidden: `[queries]`, how many hidden answers each has, on its shortlist or not.
    """

    anchor: Tensor
    relation: Tensor
    candidates: Tensor
    features: Tensor
    scores: Tensor
    cut: Tensor
    true: Tensor
    hidden: Tensor

    @classmethod
    def batches(
        cls, examiner: Examiner, hidden: Triples, size: Size, most: int, deadline: float = math.inf
    ) -> Iterator[Examples]:
        """Asks a random `most` of the queries of `hidden` facts, or as many as time allows."""
        facts = examiner.facts.known
        anchor, relation, _ = both_sides(hidden, facts.num_relations)
        sizes = [2 * facts.num_relations]
        keys = pack((anchor, relation), sizes)[torch.randperm(len(anchor))]
        # A query with many hidden answers is the likelier to be taken, as it weighs more.
        anchor, relation = unpack(torch.from_numpy(pd.unique(keys.numpy()))[:most], sizes)
        order = torch.randperm(facts.num_nodes)[anchor].argsort()  # by anchor, which is quicker
        answers = KnownTriples(hidden, facts.num_nodes, facts.num_relations)
        for rows in order.split(QUERIES_AT_ONCE):
            query = anchor[rows], relation[rows]
            lists = examiner.shortlists(*query, size)
            true = answers.contains(anchor[rows, None], relation[rows, None], lists.candidates)
            true &= lists.candidates != NONE
            yield cls(*query, *lists, true, answers.count(*query))
            if time.perf_counter() > deadline:
                break

    @classmethod
    def joined(cls, parts: Iterable[Examples]) -> Examples:
        return cls(*map(torch.cat, zip(*(vars(part).values() for part in parts))))

    def sample(self) -> Tensor:
        """The features of some real candidates."""
        rows = slice(None, None, len(self.anchor) // 1000 + 1)
        return self.features[rows][self.candidates[rows] != NONE]

    def teach(
        self, network: Network, chosen: Tensor, epochs: float, lr: float, seconds: float = math.inf
    ) -> None:
        """Fits on the `chosen` queries: a softmax of each answer against the false candidates."""
        rows = (chosen & self.true.any(dim=1)).nonzero()[:, 0]
        if not len(rows):
            return
        no_rival = self.true | (self.candidates == NONE)

        def loss(network: Network, index: Tensor) -> Tensor:
            batch = rows[index]
            scores = network(self.features[batch], self.relation[batch])
            rivals = scores.masked_fill(no_rival[batch], -1e9).logsumexp(dim=1, keepdim=True)
            # A graph with few exceptions would otherwise drive the scores apart without end.
            real = self.candidates[batch] != NONE
            mean = (scores * real).sum(dim=1, keepdim=True) / real.sum(dim=1, keepdim=True)
            losses = F.softplus(rivals - scores) + _SMOOTHING * (scores - mean).relu()
            return (losses * self.true[batch]).sum() / len(batch)

        steps = max(round(epochs * len(rows) / _BATCH), LEAST_STEPS)
        fit(network, loss, len(rows), _BATCH, steps, lr, seconds)

    def mrr(self, scores: Tensor) -> float:
        """Under `[queries, n]` scores. An answer that is not on its shortlist counts as 0."""
        rivals = -scores.masked_fill(self.true, -torch.inf).sort(dim=1, descending=True).values
        above, up_to = (torch.searchsorted(rivals, -scores, right=x) for x in (False, True))
        return ((2 / (2 + above + up_to))[self.true].sum() / self.hidden.sum()).item()
