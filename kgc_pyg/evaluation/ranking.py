"""Counting the rivals that beat each answer, and those that tie with it."""

import torch
from torch import Tensor

from kgc_pyg.data.graph import Triples
from kgc_pyg.data.known import KnownTriples
from kgc_pyg.evaluation.sweep import CHUNK_QUERIES, Sweep, refuse_nan

_LISTED_CANDIDATES = 4096


def _compare(scores: Tensor, target: Tensor, scratch: Tensor) -> Tensor:
    """`[b, 2]`: how many scores of each row lie above its target, and how many equal it."""
    # Into floats, since a CPU sums those ten times as fast as booleans.
    above = torch.gt(scores, target[:, None], out=scratch).sum(dim=1)
    return torch.stack([above, torch.eq(scores, target[:, None], out=scratch).sum(dim=1)], 1).long()


def count_rivals(
    sweep: Sweep, queries: Triples, known: KnownTriples, batch_size: int | None = None
) -> Tensor:
    """`[n, 2]` counts over all entities but the known answers, which must include each query's."""
    anchor, relation, answer = queries
    home = answer // len(sweep.blocks[0])
    key = home * (2 * known.num_relations * known.num_nodes) + anchor * 2 * known.num_relations
    key, order = (key + relation).sort(stable=True)
    counts = answer.new_zeros(len(answer), 2)
    for keys, chunk in zip(key.split(CHUNK_QUERIES), order.split(CHUNK_QUERIES)):
        sample = anchor[chunk], relation[chunk], answer[chunk]
        counts[chunk] = _count_chunk(sweep, sample, keys, known, batch_size or sweep.rows)
    return counts


def _count_chunk(
    sweep: Sweep, queries: Triples, keys: Tensor, known: KnownTriples, batch_size: int
) -> Tensor:
    # Held-out triples often ask the same question, and each question is scored once.
    _, question, repeats = keys.unique_consecutive(return_inverse=True, return_counts=True)
    first = repeats.cumsum(0) - repeats
    anchor, relation, answer = queries[0][first], queries[1][first], queries[2]
    prepared = sweep.queries(anchor, relation)
    home = answer // len(sweep.blocks[0])
    target = torch.zeros(len(answer), dtype=torch.float64, device=answer.device)
    counts = answer.new_zeros(len(answer), 2)

    # Each query first meets the block that holds its answer. The answer's score thus comes from
    # the same product as its rivals', and rounding hides no tie.
    for at_home in (True, False):
        for block, entities in enumerate(sweep.blocks):
            members = ((home == block) == at_home).nonzero()[:, 0]
            for batch in members.split(batch_size) if len(members) else ():
                rows, row = question[batch].unique_consecutive(return_inverse=True)
                scores = sweep.scores(prepared, rows, block)
                if at_home:
                    target[batch] = scores[row, answer[batch] - entities[0]].double()
                # NaN is neither above nor equal to anything, an infinite target included.
                scores[known.among(anchor[rows], relation[rows], entities)] = torch.nan
                scores = scores.index_select(0, row) if len(rows) < len(row) else scores
                goal = target[batch].to(scores.dtype)
                counts[batch] += _compare(scores, goal, torch.empty_like(scores))
    return counts


def count_listed_rivals(sweep: Sweep, queries: Triples, rivals: Tensor) -> Tensor:
    """`[n, 2]` counts over each query's own `[n, m]` list of rivals, as in OGB."""
    size = max(_LISTED_CANDIDATES // rivals.size(1), 1)
    counts = [queries[0].new_zeros(0, 2)]
    for start in range(0, len(rivals), size):
        anchor, relation, answer, listed = (x[start : start + size] for x in (*queries, rivals))
        index = torch.cat([answer[:, None], listed.to(answer)], dim=1)
        candidates = sweep.form.candidates(index.flatten())
        prepared = (x.repeat_interleave(index.size(1), 0) for x in sweep.queries(anchor, relation))
        # Row by row, because a batched product rounds its edge columns differently.
        scores = refuse_nan(sweep.form.pairs(tuple(prepared), candidates)).view(index.shape)
        counts.append(_compare(scores[:, 1:], scores[:, 0], torch.empty_like(scores[:, 1:])))
    return torch.cat(counts)
