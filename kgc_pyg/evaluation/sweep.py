"""Scoring many queries against many candidates, block by block, in bounded memory."""

import copy
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor
from torch_geometric.nn import KGEModel

from kgc_pyg.data.known import KnownTriples, find
from kgc_pyg.errors import InputError
from kgc_pyg.evaluation.answer_types import AnswerTypes
from kgc_pyg.nn import dispatch
from kgc_pyg.nn.protocol import device_of
from kgc_pyg.nn.scoring import Queries, Scorer

CHUNK_QUERIES = 16384  # prepared at once
BLOCK_CANDIDATES = 20480
# glibc reuses freed blocks below 32 MiB, and maps larger ones afresh, page by page.
_BLOCK_SCORES = {"cpu": 7 * 2**20, "cuda": 2**27}
_PIECE = 1024


@contextmanager
def inference(model: torch.nn.Module) -> Iterator[None]:
    """No gradients, dropout or reduced precision. The model's mode is put back afterwards."""
    modes = [(module, module.training) for module in model.modules()]
    model.eval()
    try:
        with torch.no_grad(), torch.autocast(device_of(model).type, enabled=False):
            yield
    finally:
        for module, training in modes:
            module.training = training


def refuse_nan(scores: Tensor) -> Tensor:
    if scores.numel() and scores.amax().isnan():
        raise InputError("A score is NaN, so the model's weights are unusable. Train it again.")
    return scores


def _in_pieces(make: Callable[..., Queries], *index: Tensor) -> Queries:
    """`make(*index)`, a few rows at a time so that its temporaries stay small."""
    out: Queries = ()
    for start in range(0, len(index[0]), _PIECE):
        parts = make(*(x[start : start + _PIECE] for x in index))
        out = out or tuple(x.new_empty(len(index[0]), *x.shape[1:]) for x in parts)
        for whole, part in zip(out, parts):
            whole[start : start + _PIECE] = part
    return out


class Sweep:
    """A scorer's candidates in blocks. Make and use it under `inference`.

    Args:
        scorer: A `Scorer` or a model, whose weights must not change while this is in use.
        entities: The sorted, distinct candidates. By default, all entities.
        cache_bytes: How much memory prepared blocks may keep. The latest one is always kept.
        types: With these, each block serves only the relations that its entities' types fit.
    """

    def __init__(
        self,
        scorer: Scorer | KGEModel,
        entities: Tensor | None = None,
        cache_bytes: int = 0,
        types: AnswerTypes | None = None,
    ) -> None:
        self.scorer = scorer if isinstance(scorer, Scorer) else dispatch.scorer(scorer)
        self.device, self.cache_bytes, self.types = self.scorer.device, cache_bytes, types
        self._choose(torch.arange(self.scorer.num_nodes) if entities is None else entities)

    def _choose(self, entities: Tensor) -> None:
        self._entities = entities = entities.to(self.device)
        groups = [entities] if self.types is None else self.types.split(entities)
        self.blocks = [
            block
            for group in groups
            if len(group)
            for block in group.chunk(math.ceil(len(group) / BLOCK_CANDIDATES))
        ]
        longest = max([1024, *map(len, self.blocks)])
        self.rows = _BLOCK_SCORES.get(self.device.type, 2**23) // longest
        self._cache: dict[int, Tensor] = {}

    def among(self, entities: Tensor) -> Sweep:
        """The same scorer over other candidates."""
        other = copy.copy(self)
        other._choose(entities)
        return other

    def serves(self, block: int, relation: Tensor) -> Tensor:
        """Whether a block's entities are of a type that answers each directed relation."""
        if self.types is None:
            return torch.ones_like(relation, dtype=torch.bool)
        return self.types.fits(relation, self.blocks[block][:1])

    def locate(self, entities: Tensor) -> tuple[Tensor, Tensor]:
        """The block of each of some candidates, and its column there."""
        block, column = entities.new_zeros(2, self.scorer.num_nodes)
        for i, members in enumerate(self.blocks):
            block[members], column[members] = i, torch.arange(len(members), device=self.device)
        return block[entities], column[entities]

    def queries(self, anchor: Tensor, relation: Tensor) -> Queries:
        return _in_pieces(self.scorer.queries, anchor, relation)

    def shortlist(
        self, queries: Queries, anchor: Tensor, relation: Tensor, known: KnownTriples
    ) -> tuple[Tensor, Tensor] | None:
        """The scorer's, in which whatever is no new answer among these candidates scores `-inf`."""
        if (listed := self.scorer.shortlist(queries)) is None:
            return None
        entities, scores = listed
        wanted = ~known.contains(anchor[:, None], relation[:, None], entities)
        if len(self._entities) < self.scorer.num_nodes:
            wanted &= find(self._entities, entities)[1]
        if self.types is not None:
            wanted &= self.types.fits(relation[:, None], entities)
        return entities, refuse_nan(scores).masked_fill(~wanted, -torch.inf)

    def candidates(self, block: int) -> Tensor:
        if block not in self._cache:
            if sum(kept.nbytes for kept in self._cache.values()) > self.cache_bytes:
                self._cache.popitem()
            prepare = lambda index: (self.scorer.candidates(index),)  # noqa: E731
            self._cache[block] = _in_pieces(prepare, self.blocks[block])[0]
        return self._cache[block]

    def scores(self, queries: Queries, rows: Tensor | slice, block: int) -> Tensor:
        """Some rows of prepared queries against one block of candidates."""
        return refuse_nan(
            self.scorer.scores(tuple(x[rows] for x in queries), self.candidates(block))
        )

    def pairs(self, anchor: Tensor, relation: Tensor, answer: Tensor) -> Tensor:
        """The score of each query's one given answer."""

        def score(anchor: Tensor, relation: Tensor, answer: Tensor) -> Queries:
            queries = self.scorer.queries(anchor, relation)
            return (self.scorer.pairs(queries, self.scorer.candidates(answer)),)

        if not len(anchor):
            return torch.zeros(0)
        index = (x.to(self.device) for x in (anchor, relation, answer))
        return refuse_nan(_in_pieces(score, *index)[0]).cpu()
