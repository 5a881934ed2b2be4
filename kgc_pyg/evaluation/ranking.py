"""Counting the rivals that beat each answer, and those that tie with it."""

import torch
from torch import Tensor

from kgc_pyg.data.graph import Triples
from kgc_pyg.data.keys import pack
from kgc_pyg.data.known import KnownTriples
from kgc_pyg.evaluation.sweep import CHUNK_QUERIES, Sweep, refuse_nan

_LISTED_SCORES = 2**22
_CACHED_SCORES = 2**17  # for each of a CPU's threads


def _compare(scores: Tensor, target: Tensor) -> Tensor:
    """`[b, 2]`: how many scores of each row lie above its target, and how many equal it."""
    # Into floats, since a CPU sums those ten times as fast as booleans.
    scratch = torch.empty_like(scores)
    above = torch.gt(scores, target[:, None], out=scratch).sum(dim=1)
    return torch.stack([above, torch.eq(scores, target[:, None], out=scratch).sum(dim=1)], 1).long()


def _compare_rows(scores: Tensor, row: Tensor, target: Tensor) -> Tensor:
    """`_compare` for `scores[row]`. A CPU takes a few rows at a time, which stay in its cache."""
    size = _CACHED_SCORES * torch.get_num_threads() // scores.size(1) + 1
    pieces = zip(*(x.split(size if scores.is_cpu else len(row)) for x in (row, target)))
    return torch.cat([_compare(scores.index_select(0, rows), goal) for rows, goal in pieces])


def count_rivals(
    sweep: Sweep, queries: Triples, known: KnownTriples, batch_size: int | None = None
) -> Tensor:
    """`[n, 2]` counts over the candidates, less the known answers. Both hold each query's answer.

    Only rivals of the relation's types count. An answer of another type stands behind all of
    those, and also behind each entity of another type that scores above it.
    """
    anchor, relation, answer = queries
    block, column = sweep.locate(answer)
    keys = pack((block, anchor, relation), (known.num_nodes, 2 * known.num_relations))
    keys, order = keys.sort(stable=True)
    counts = answer.new_zeros(len(answer), 2)
    for chunk_keys, chunk in zip(keys.split(CHUNK_QUERIES), order.split(CHUNK_QUERIES)):
        counts[chunk] = _count_chunk(
            sweep,
            (anchor[chunk], relation[chunk], answer[chunk]),
            (block[chunk], column[chunk]),
            chunk_keys,
            known,
            batch_size or sweep.rows,
        )
    return counts


def _count_chunk(
    sweep: Sweep,
    queries: Triples,
    location: tuple[Tensor, Tensor],
    keys: Tensor,
    known: KnownTriples,
    batch_size: int,
) -> Tensor:
    # Held-out triples often ask the same question, and each question is scored once.
    _, question, repeats = keys.unique_consecutive(return_inverse=True, return_counts=True)
    first = repeats.cumsum(0) - repeats
    anchor, relation, answer = queries[0][first], queries[1][first], queries[2]
    prepared = sweep.queries(anchor, relation)
    answer_block, answer_column = location
    other_type = torch.zeros_like(answer, dtype=torch.bool)
    if sweep.types is not None:
        other_type = ~sweep.types.fits(queries[1], answer)
    target = torch.zeros(len(answer), dtype=torch.float64, device=answer.device)
    counts = answer.new_zeros(len(answer), 2)
    unsettled = torch.ones_like(other_type)
    if (listed := sweep.shortlist(prepared, anchor, relation, known)) is not None:
        # An answer above the end of its shortlist has all of its rivals there.
        scores = sweep.scorer.shortlist(prepared)[1][question]  # type: ignore[index]
        own = scores.masked_fill(listed[0][question] != answer[:, None], -torch.inf).amax(dim=1)
        unsettled = other_type | (own <= scores.nan_to_num(neginf=torch.inf).amin(dim=1))
        counts = _compare(listed[1][question], own) * ~unsettled[:, None]

    # Each query first meets the block that holds its answer. The answer's score thus comes from
    # the same product as its rivals', and rounding hides no tie.
    for holds_answer in (True, False):
        for block, entities in enumerate(sweep.blocks):
            served = sweep.serves(block, queries[1])
            wanted = ((answer_block == block) == holds_answer) & (served | other_type) & unsettled
            members = wanted.nonzero()[:, 0]
            for batch in members.split(batch_size) if len(members) else ():
                rows, row = question[batch].unique_consecutive(return_inverse=True)
                scores = sweep.scores(prepared, rows, block)
                if holds_answer:
                    target[batch] = scores[row, answer_column[batch]].double()
                # NaN is neither above nor equal to anything, an infinite target included.
                scores[known.among(anchor[rows], relation[rows], entities)] = torch.nan
                goal = target[batch].to(scores.dtype)
                goal = goal.masked_fill(served[batch] & other_type[batch], -torch.inf)
                counts[batch] += _compare_rows(scores, row, goal)
    return counts


def count_listed_rivals(sweep: Sweep, queries: Triples, rivals: Tensor) -> Tensor:
    """`[n, 2]` counts over each query's own `[n, m]` list of rivals, as in OGB."""
    size = min(max(_LISTED_SCORES // rivals.size(1), 1), CHUNK_QUERIES)
    counts = []
    for anchor, relation, answer, listed in zip(*(x.split(size) for x in (*queries, rivals))):
        index = torch.cat([answer[:, None], listed.to(answer)], dim=1)
        scores = refuse_nan(sweep.scorer.listed(sweep.queries(anchor, relation), index))
        counts.append(_compare(scores[:, 1:], scores[:, 0]))
    return torch.cat(counts)
