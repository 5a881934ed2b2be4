"""Queries whose answers the evidence has not seen, to fit a ranker on."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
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
_QUICK_BATCH, _QUICK_RATE = 128, 0.016
_DRAWN = 32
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
    def joined(cls, parts: Iterable[Examples], most: int) -> Examples | None:
        """Up to `most` queries, copied as they come, or `None` if no shortlist has an answer."""
        wholes, size = list[Tensor](), 0
        for part in parts:
            columns = vars(part).values()
            wholes = wholes or [x.new_empty(most, *x.shape[1:]) for x in columns]
            for whole, values in zip(wholes, columns):
                whole[size : size + len(values)] = values
            size += len(part.anchor)
        joined = cls(*(x[:size] for x in wholes)) if size else None
        return joined if joined is not None and joined.true.any() else None

    def sample(self) -> Tensor:
        """The features of some real candidates."""
        real = self.candidates != NONE
        rows = real.any(dim=1).nonzero()[:: len(real) // 1000 + 1, 0]
        return self.features[rows][real[rows]]

    def drawn(self, rows: Tensor, size: Size) -> tuple[Tensor, Tensor]:
        """Some columns of each row, and how many each stands for, so that sums are unbiased.

        Answers and the candidates near the top of either part of a shortlist are the likeliest.
        This is priority sampling (Duffield et al. 2007).
        """
        place = torch.cat([torch.arange(x) for x in size])
        worth = torch.where(
            self.true[rows], 1, (1 + place / 2) ** -0.5 * (self.candidates[rows] != NONE)
        )
        priority, columns = (worth / (1 - torch.rand_like(worth))).topk(_DRAWN + 1)
        worth = worth.gather(1, columns[:, :-1])
        return columns[:, :-1], torch.where(worth > 0, (priority[:, -1:] / worth).clamp(min=1), 0)

    def teach(
        self, network: Network, chosen: Tensor, epochs: float, lr: float, seconds: float = math.inf
    ) -> None:
        """Fits on the whole shortlists of the `chosen` queries."""
        rows = self._answered(chosen)

        def loss(network: Network, index: Tensor) -> Tensor:
            batch = rows[index]
            scores = network(self.features[batch], self.relation[batch])
            return _loss(scores, self.true[batch], (self.candidates[batch] != NONE).float())

        _fit(network, loss, len(rows), _BATCH, epochs, lr, seconds, muon=False)

    def teach_quickly(
        self, network: Network, chosen: Tensor, epochs: float, size: Size, seconds: float = math.inf
    ) -> None:
        """Fits a new network on a few candidates of each shortlist, in fewer and larger steps."""
        rows = self._answered(chosen)

        def loss(network: Network, index: Tensor) -> Tensor:
            batch = rows[index]
            columns, weight = self.drawn(batch, size)
            flat = batch[:, None] * sum(size) + columns
            scores = network(F.embedding(flat, self.features.flatten(0, 1)), self.relation[batch])
            return _loss(scores, self.true.take(flat), weight)

        _fit(network, loss, len(rows), _QUICK_BATCH, epochs, _QUICK_RATE, seconds, muon=True)

    def _answered(self, chosen: Tensor) -> Tensor:
        return (chosen & self.true.any(dim=1)).nonzero()[:, 0]

    def mrr(self, scores: Tensor) -> float:
        """Under `[queries, n]` scores. An answer that is not on its shortlist counts as 0."""
        rivals = -scores.masked_fill(self.true, -torch.inf).sort(dim=1, descending=True).values
        above, up_to = (torch.searchsorted(rivals, -scores, right=x) for x in (False, True))
        return ((2 / (2 + above + up_to))[self.true].sum() / self.hidden.sum()).item()


def _loss(scores: Tensor, true: Tensor, weight: Tensor) -> Tensor:
    """A softmax of each answer against the false candidates, which count by their `weight`."""
    rivals = (scores + weight.clamp(min=1).log()).masked_fill(true | (weight == 0), -1e9)
    losses = F.softplus(rivals.logsumexp(dim=1, keepdim=True) - scores)
    # A graph with few exceptions would otherwise drive the scores apart without end.
    mean = (scores * weight).sum(dim=1, keepdim=True) / weight.sum(dim=1, keepdim=True)
    losses = losses + _SMOOTHING * (scores - mean).relu()
    return (losses * true * weight).sum() / len(scores)


def _fit(
    network: Network,
    loss: Callable[[Network, Tensor], Tensor],
    count: int,
    batch: int,
    epochs: float,
    lr: float,
    seconds: float,
    muon: bool,
) -> None:
    if count:
        steps = max(round(epochs * count / batch), LEAST_STEPS)
        fit(network, loss, count, batch, steps, lr, seconds, muon=muon)
