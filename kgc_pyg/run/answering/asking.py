"""From the names in a user's queries to ids."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from kgc_pyg.data.names import Names
from kgc_pyg.data.readers import Source, read_named
from kgc_pyg.data.types import has_type
from kgc_pyg.data.vocabulary import MISSING, UNKNOWN, Vocabulary
from kgc_pyg.errors import InputError
from kgc_pyg.run.answering.answers import Answers, directed

logger = logging.getLogger("kgc_pyg")
_SKIP = "Leave those rows out with --skip-unknown."


def one_query(names: Vocabulary, given: Sequence[str | None]) -> Tensor:
    kinds = zip((names.entities, names.relations, names.entities), given)
    return torch.tensor([[MISSING if name is None else kind.id(name) for kind, name in kinds]])


def _known_rows(ids: Tensor) -> Tensor:
    rows = (ids != UNKNOWN).all(dim=1).nonzero()[:, 0]
    if len(rows) < len(ids):
        logger.warning("Rows with an unknown name, left out: %s.", f"{len(ids) - len(rows):,}")
    return rows


def read_triples(
    names: Vocabulary, source: Source, reading: Mapping[str, Any], skip_unknown: bool
) -> Tensor:
    """Every row, whatever a column of true and false may say of it."""
    options: dict[str, Any] = {"false_rows": "none", **reading}
    table = read_named(source, known=names, **options)
    ids = names.triples(table, advice=None if skip_unknown else _SKIP)
    return ids[_known_rows(ids)]


def read_false(names: Vocabulary, source: Source, reading: Mapping[str, Any]) -> Tensor:
    """The rows that `false_rows` picks or, without that option, all of them."""
    table = read_named(source, known=names, **reading)
    false = table if reading.get("false_rows") in (None, "none") else table.false
    if false is None or not len(false.codes):
        raise InputError(f"{table.source} holds no false triples.")
    return names.triples(false)


def read_queries(
    names: Vocabulary, source: Source, reading: Mapping[str, Any], skip_unknown: bool | None = None
) -> tuple[Tensor, Tensor]:
    """`[n, 3]` queries, and the number of each. `None` is for a caller that cannot skip any."""
    table = read_named(source, blanks=1, known=names, **reading)
    advice = None if skip_unknown else "" if skip_unknown is None else _SKIP
    queries = names.triples(table, placeholder="?", advice=advice)
    wrong = ((queries == MISSING).sum(dim=1) != 1).nonzero()[:, 0]
    if len(wrong):
        where = table.where(int(wrong[0]))
        raise InputError(f"{where}: a query has exactly one cell empty or '?'.")
    rows = _known_rows(queries)
    return queries[rows], rows


def allowed_answers(
    names: Vocabulary,
    answers: Answers,
    queries: Tensor,
    candidates: Iterable[str] | None,
    type_name: str | None,
) -> Tensor | None:
    """The sorted ids that are both `candidates` and of a type, or `None` for all."""
    by_relation, allowed = queries[:, 1] == MISSING, None
    if candidates is not None:
        if by_relation.any() and not by_relation.all():
            raise InputError("One list of candidates cannot serve both entities and relations.")
        allowed = (names.relations if by_relation.any() else names.entities).distinct(candidates)
    if type_name is None:
        return allowed
    if by_relation.any():
        raise InputError("--type is for queries that ask for a head or a tail.")
    typed = _of_type(answers, queries, type_name)
    return typed if allowed is None else allowed[torch.isin(allowed, typed)]


def _of_type(answers: Answers, queries: Tensor, name: str) -> Tensor:
    graph = answers.graph
    if answers.types is None or "node_type_names" not in graph:
        raise InputError("--type needs a run whose graph has types. Train it with --types.")
    wanted = torch.zeros(len(graph.node_type_names), dtype=torch.bool)
    untyped = has_type(graph, wanted)
    wanted[Names("type", graph.node_type_names).id(name)] = True
    entities = (has_type(graph, wanted) & ~untyped).nonzero()[:, 0]
    fitting = answers.types.count(entities.to(answers.scorer.device)).cpu()
    if len(queries) and not fitting[directed(queries, graph.num_relations)[1]].any():
        raise InputError(f"No training fact has the type {name!r} at that end of that relation.")
    return entities
