"""One score for every entity: the shortlist in the ranker's order, then the rest in the model's."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from kgc_pyg.data.known import find
from kgc_pyg.data.mirrors import Mirror
from kgc_pyg.evidence.examiner import Examiner, Size
from kgc_pyg.evidence.mirrors import mirror_shares, mirrors_first
from kgc_pyg.evidence.network import Committee
from kgc_pyg.evidence.path_features import NONE
from kgc_pyg.evidence.ranker import rank
from kgc_pyg.nn.scoring import Queries, Scorer

#: The score of the anchor as its own answer, under a relation that has no such fact.
IMPOSSIBLE = -10_000.0
_OWN = 5  # the tensors of a prepared query that come before the model's


class Ranked(NamedTuple):
    """Some queries' sorted keys, their shortlists with the ranker's scores, and the model's cut."""

    keys: Tensor
    candidates: Tensor
    scores: Tensor
    cut: Tensor


class EvidenceScorer(Scorer):
    """A candidate on the shortlist scores the log of its share there. Known facts score above 0.

    Attributes:
        out_of_fold: Whether to rank each query by a network that was fitted without it.
        ranked: Queries whose shortlists need not be made again.
    """

    def __init__(
        self, examiner: Examiner, ranker: Committee, size: Size, mirrors: Sequence[Mirror]
    ) -> None:
        self.examiner, self.ranker, self.size, self.mirrors = examiner, ranker, size, mirrors
        self.below, self.out_of_fold = examiner.model, False
        self.ranked: Ranked | None = None
        self.num_nodes, self.device = self.below.num_nodes, self.below.device
        self._loops = examiner.facts.loops.to(self.device)
        self._latest: tuple[Tensor, Tensor] | None = None

    def _rank(self, anchor: Tensor, relation: Tensor) -> Sequence[Tensor]:
        candidates, features, _, cut = self.examiner.shortlists(anchor, relation, self.size)
        return (
            candidates,
            rank(self.ranker, anchor, relation, candidates, features, self.out_of_fold),
            cut,
        )

    def _look_up_or_rank(self, anchor: Tensor, relation: Tensor) -> Sequence[Tensor]:
        if self.ranked is None:
            return self._rank(anchor, relation)
        place, found = find(self.ranked.keys, self.examiner.facts.known.key(anchor, relation))
        parts = [x[place] for x in self.ranked[1:]]
        if not found.all():
            for whole, rest in zip(parts, self._rank(anchor[~found], relation[~found])):
                whole[~found] = rest
        return parts

    def queries(self, anchor: Tensor, relation: Tensor) -> Queries:
        query = anchor.cpu(), relation.cpu()
        candidates, scores, cut = self._look_up_or_rank(*query)
        shares = mirror_shares(self.mirrors, self.examiner.facts.known, *query, candidates)
        scores = mirrors_first(scores, shares)
        lowest = scores.nan_to_num(neginf=0).amin(dim=1)
        own = (x.to(self.device) for x in (candidates, scores, lowest - 1 - cut))
        return anchor, relation, *own, *self.below.queries(anchor, relation)

    def shortlist(self, queries: Queries) -> tuple[Tensor, Tensor]:
        return queries[2], queries[3]

    def scores(self, queries: Queries, candidates: Tensor) -> Tensor:
        """`candidates` are sorted, as a `Sweep` has them."""
        anchor, relation, listed, ranked, shift = queries[:_OWN]
        if self._latest is None or self._latest[0] is not candidates:
            self._latest = candidates, self.below.candidates(candidates[:, 0])
        scores = self.below.scores(queries[_OWN:], self._latest[1]).float() + shift[:, None]
        entities = candidates[:, 0].contiguous()
        itself = torch.where(self._loops[relation], NONE, anchor)[:, None]
        column, found = find(entities, torch.cat([listed, itself], dim=1))
        row = torch.arange(len(anchor), device=self.device)[:, None].expand_as(found)
        scores[row[found], column[found]] = F.pad(ranked, (0, 1), value=IMPOSSIBLE)[found]
        known = self.examiner.known.among(anchor, relation, entities)
        scores[known] = _of_known(scores[known])
        return scores

    def pairs(self, queries: Queries, candidates: Tensor) -> Tensor:
        return self.listed(queries, candidates)[:, 0]

    def listed(self, queries: Queries, index: Tensor) -> Tensor:
        anchor, relation, listed, ranked, shift = queries[:_OWN]
        scores = self.below.listed(queries[_OWN:], index).float() + shift[:, None]
        ordered, order = listed.sort(dim=1)
        place = torch.searchsorted(ordered, index.contiguous()).clamp_(max=listed.size(1) - 1)
        on_list = ordered.gather(1, place) == index
        scores = torch.where(on_list, ranked.gather(1, order.gather(1, place)), scores)
        scores[(index == anchor[:, None]) & ~self._loops[relation, None]] = IMPOSSIBLE
        known = self.examiner.known.contains(anchor[:, None], relation[:, None], index)
        return torch.where(known, _of_known(scores), scores)


def _of_known(scores: Tensor) -> Tensor:
    """Between 0 and 2, in the model's order."""
    return 1 + F.softsign(scores / 10)
