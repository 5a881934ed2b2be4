"""Answering queries by id. `Run` adds the names."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from kgc_pyg.data.graph import KnowledgeGraph
from kgc_pyg.data.known import KnownTriples
from kgc_pyg.data.statistics import roles
from kgc_pyg.data.vocabulary import MISSING
from kgc_pyg.errors import InputError
from kgc_pyg.evaluation import Sweep, top_k
from kgc_pyg.evaluation.answer_types import AnswerTypes
from kgc_pyg.evaluation.evaluator import known_triples
from kgc_pyg.nn.scoring import Scorer

Found = tuple[Tensor, Tensor, Tensor]  # the query of each answer, `[n, 3]` triples, and scores
MAX_ANSWERS = 50_000_000
_CACHE_BYTES = 2**31
_RELATION_ROWS = 2**20


@dataclass
class Selection:
    """Which answers a query gets. `Run.predict` explains each. `candidates` are sorted ids."""

    k: int
    candidates: Tensor | None = None
    seen_in_role: bool = False
    include_known: bool = False
    #: Scores `[n, 3]` triples so that they compare across relations, where the scorer's do not.
    across_relations: Callable[[Tensor], Tensor] | None = None


class Answers:
    """Keeps what one scorer needs for quick answers. Use it under `inference`."""

    def __init__(self, scorer: Scorer, graph: KnowledgeGraph) -> None:
        self.scorer, self.graph = scorer, graph
        self.types = AnswerTypes.of(graph, scorer.device)
        self.sweep = Sweep(scorer, cache_bytes=_CACHE_BYTES, types=self.types)

    @cached_property
    def known(self) -> KnownTriples:
        return known_triples(self.graph, "all", self.sweep.device)

    @cached_property
    def _roles(self) -> tuple[Tensor, ...]:
        size = self.graph.num_relations
        relation, anchor = roles(self.graph.triples("all"), self.graph.num_nodes, size)
        return anchor.split(relation.bincount(minlength=2 * size).tolist())

    def seen_as_answer(self, relation: int) -> Tensor:
        """The sorted entities that answer a directed relation in some known triple."""
        size = self.graph.num_relations
        return self._roles[(relation + size) % (2 * size)]

    def score(self, triples: Tensor) -> Tensor:
        return self.sweep.pairs(*triples.T).float()

    def is_known(self, triples: Tensor) -> Tensor:
        return self.known.contains(*triples.to(self.sweep.device).T).cpu()

    @cached_property
    def reflexive(self) -> Tensor:
        """For each relation, whether some fact of it links an entity with itself."""
        head, rel, tail = self.graph.triples("all")
        return rel[head == tail].bincount(minlength=self.graph.num_relations) > 0

    def best(
        self, sweep: Sweep, anchor: Tensor, relation: Tensor, k: int, known: KnownTriples | None
    ) -> tuple[Tensor, Tensor]:
        """`top_k`, in which an anchor answers itself only for a `reflexive` relation."""
        scores, found = top_k(sweep, anchor, relation, k + 1, known)
        itself = found == anchor[:, None]
        itself &= ~self.reflexive[relation % self.graph.num_relations, None]
        scores, order = scores.masked_fill(itself, -torch.inf).sort(descending=True, stable=True)
        return scores[:, :k], found.gather(1, order[:, :k])

    def complete(self, queries: Tensor, selection: Selection) -> Found:
        """The best answers for the `MISSING` cell of each `[n, 3]` query, in the queries' order."""
        most = min(selection.k, max(self.graph.num_nodes, self.graph.num_relations))
        if len(queries) * most > MAX_ANSWERS:
            raise InputError(f"That is more than {MAX_ANSWERS:,} answers. Lower k, or the queries.")
        rows = torch.arange(len(queries))
        by_relation = queries[:, 1] == MISSING
        parts = [(rows[:0], queries[:0], torch.zeros(0))]
        for mask, search in ((by_relation, self._relations), (~by_relation, self._entities)):
            if mask.any():
                query, triples, scores = search(queries[mask], selection)
                parts.append((rows[mask][query], triples, scores))
        query, triples, scores = map(torch.cat, zip(*parts))
        order = query.argsort(stable=True)
        return query[order], triples[order], scores[order]

    def _entities(self, queries: Tensor, selection: Selection) -> Found:
        anchor, relation = directed(queries, self.graph.num_relations)
        candidates = selection.candidates
        groups = [(torch.arange(len(queries)), candidates)]
        if selection.seen_in_role:
            relations, counts = relation.unique(return_counts=True)
            members = relation.argsort(stable=True).split(counts.tolist())
            seen = map(self.seen_as_answer, relations.tolist())
            if candidates is not None:
                seen = (x[torch.isin(x, candidates)] for x in seen)  # type: ignore[assignment]
            groups = list(zip(members, seen))
        known = None if selection.include_known else self.known
        parts = []
        for rows, entities in groups:
            sweep = self.sweep if entities is None else self.sweep.among(entities)
            scores, found = self.best(sweep, anchor[rows], relation[rows], selection.k, known)
            parts.append(_listed(rows, queries, scores, found))
        query, triples, scores = map(torch.cat, zip(*parts))
        return query, triples, scores

    def _relations(self, queries: Tensor, selection: Selection) -> Found:
        size = self.graph.num_relations
        relations = torch.arange(size) if selection.candidates is None else selection.candidates
        parts = []
        for rows in torch.arange(len(queries)).split(max(_RELATION_ROWS // size, 1)):
            triples = queries[rows].repeat_interleave(len(relations), dim=0)
            triples[:, 1] = relations.repeat(len(rows))
            scores, fits = torch.full((len(triples),), -torch.inf), self._fit(triples, selection)
            scores[fits] = (selection.across_relations or self.score)(triples[fits])
            best, column = scores.view(len(rows), -1).topk(min(selection.k, len(relations)))
            parts.append(_listed(rows, queries, best, relations[column]))
        query, triples, scores = map(torch.cat, zip(*parts))
        return query, triples, scores

    def _fit(self, triples: Tensor, selection: Selection) -> Tensor:
        """Whether each triple may be listed as an answer."""
        head, rel, tail = triples.to(self.sweep.device).T
        inverse = rel + self.graph.num_relations
        fits = (head != tail) | self.reflexive.to(rel.device)[rel]
        if self.types is not None:
            fits &= self.types.fits(rel, tail) & self.types.fits(inverse, head)
        if not selection.include_known:
            fits &= ~self.known.contains(head, rel, tail)
        if selection.seen_in_role:
            fits &= self.known.count(head, rel) * self.known.count(tail, inverse) > 0
        return fits.cpu()


def directed(queries: Tensor, num_relations: int) -> tuple[Tensor, Tensor]:
    """The anchor and the directed relation of each `[n, 3]` query for a head or a tail."""
    head, relation, tail = queries.T
    asks_head = head == MISSING
    return torch.where(asks_head, tail, head), relation + asks_head * num_relations


def _listed(rows: Tensor, queries: Tensor, scores: Tensor, found: Tensor) -> Found:
    """Fills `[len(rows), k]` results into their queries, less the padding."""
    row, column = (scores > -torch.inf).nonzero().T
    asked = queries[rows[row]]
    triples = torch.where(asked == MISSING, found[row, column, None], asked)
    return rows[row], triples, scores[row, column]
