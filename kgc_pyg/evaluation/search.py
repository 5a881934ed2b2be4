"""The best candidates for each query."""

import torch
from torch import Tensor

from kgc_pyg.data.keys import pack, unpack
from kgc_pyg.data.known import KnownTriples
from kgc_pyg.evaluation.sweep import CHUNK_QUERIES, Sweep

_GROUP = 8  # columns


def largest(scores: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """`scores.topk(k)`. A long row's best lie in the `k` groups that have the largest maxima."""
    groups = scores.size(1) // _GROUP
    if groups < 8 * k:
        return scores.topk(k)
    index = torch.arange(scores.size(1), device=scores.device)
    grouped, rest = index[: _GROUP * groups].view(_GROUP, groups), index[_GROUP * groups :]
    maxima = scores[:, : _GROUP * groups].unflatten(1, grouped.shape).amax(dim=1)
    columns = grouped.T[maxima.topk(k, sorted=False).indices].flatten(1)
    columns = torch.cat([columns, rest.expand(len(scores), -1)], dim=1)
    values, place = scores.gather(1, columns).topk(k)
    return values, columns.gather(1, place)


def top_k(
    sweep: Sweep, anchor: Tensor, relation: Tensor, k: int, known: KnownTriples | None = None
) -> tuple[Tensor, Tensor]:
    """`[n, k]` scores and entities, best first, less the `known` answers.

    Where a query has fewer than `k` candidates left, the remaining scores are `-inf`.
    """
    k = min(k, sum(map(len, sweep.blocks)))
    if not k or not len(anchor):
        return torch.zeros(len(anchor), k), anchor.new_zeros(len(anchor), k)
    sizes = [int(relation.max()) + 1]
    keys, position = pack((anchor, relation), sizes).to(sweep.device).unique(return_inverse=True)
    chunks = (unpack(chunk, sizes) for chunk in keys.split(CHUNK_QUERIES))
    found = [_search(sweep, anchors, relations, k, known) for anchors, relations in chunks]
    scores, entities = (torch.cat(parts)[position].cpu() for parts in zip(*found))
    return scores, entities


def _search(
    sweep: Sweep, anchor: Tensor, relation: Tensor, k: int, known: KnownTriples | None
) -> tuple[Tensor, Tensor]:
    prepared = sweep.queries(anchor, relation)
    best = torch.full((len(anchor), k), -torch.inf, device=sweep.device)
    found = anchor.new_zeros(len(anchor), k)
    unsettled = torch.ones_like(anchor, dtype=torch.bool)
    listed = None if known is None else sweep.shortlist(prepared, anchor, relation, known)
    if listed is not None and listed[0].size(1) >= k:
        values, column = listed[1].topk(k)
        unsettled = values[:, -1] == -torch.inf
        best, found = (
            values.masked_fill(unsettled[:, None], -torch.inf),
            listed[0].gather(1, column),
        )
    for block, entities in enumerate(sweep.blocks):
        served = (sweep.serves(block, relation) & unsettled).nonzero()[:, 0]
        for rows in served.split(sweep.rows) if len(served) else ():
            scores = sweep.scores(prepared, rows, block)
            if known is not None:
                scores[known.among(anchor[rows], relation[rows], entities)] = -torch.inf
            values, column = largest(scores, min(k, len(entities)))
            best[rows], order = torch.cat([best[rows], values.float()], dim=1).topk(k)
            found[rows] = torch.cat([found[rows], entities[column]], dim=1).gather(1, order)
    return best, found
