"""Answering queries by id. `Run` adds the names."""

from functools import cached_property

import torch
from torch import Tensor
from torch_geometric.nn import KGEModel

from kgc_pyg.data.graph import KnowledgeGraph
from kgc_pyg.data.known import KnownTriples
from kgc_pyg.data.statistics import roles
from kgc_pyg.data.vocabulary import MISSING
from kgc_pyg.errors import InputError
from kgc_pyg.evaluation import Sweep, top_k
from kgc_pyg.evaluation.metrics import known_triples

Found = tuple[Tensor, Tensor, Tensor]  # the query of each answer, `[n, 3]` triples, and scores
MAX_ANSWERS = 50_000_000
MAX_PAIRS = 10**11
_CACHE_BYTES = 2**31
_RELATION_ROWS = 2**20


class Answers:
    """Keeps what one set of weights needs for quick answers. Use it under `inference`."""

    def __init__(self, model: KGEModel, graph: KnowledgeGraph) -> None:
        self.graph = graph
        self.sweep = Sweep(model, cache_bytes=_CACHE_BYTES)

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

    def complete(
        self, queries: Tensor, k: int, candidates: Tensor | None, in_role: bool, with_known: bool
    ) -> Found:
        """The best `k` for the `MISSING` cell of each `[n, 3]` query, in the queries' order."""
        if len(queries) * min(k, max(self.graph.num_nodes, self.graph.num_relations)) > MAX_ANSWERS:
            raise InputError(f"That is more than {MAX_ANSWERS:,} answers. Lower k, or the queries.")
        rows = torch.arange(len(queries))
        by_relation = queries[:, 1] == MISSING
        parts = [(rows[:0], queries[:0], torch.zeros(0))]
        for mask, search in ((by_relation, self._relations), (~by_relation, self._entities)):
            if mask.any():
                query, triples, scores = search(queries[mask], k, candidates, in_role, with_known)
                parts.append((rows[mask][query], triples, scores))
        query, triples, scores = map(torch.cat, zip(*parts))
        order = query.argsort(stable=True)
        return query[order], triples[order], scores[order]

    def _entities(
        self, queries: Tensor, k: int, candidates: Tensor | None, in_role: bool, with_known: bool
    ) -> Found:
        asks_head = queries[:, 0] == MISSING
        anchor = torch.where(asks_head, queries[:, 2], queries[:, 0])
        relation = queries[:, 1] + asks_head * self.graph.num_relations
        groups = [(torch.arange(len(queries)), candidates)]
        if in_role:
            relations, counts = relation.unique(return_counts=True)
            members = relation.argsort(stable=True).split(counts.tolist())
            seen = map(self.seen_as_answer, relations.tolist())
            if candidates is not None:
                seen = (x[torch.isin(x, candidates)] for x in seen)  # type: ignore[assignment]
            groups = list(zip(members, seen))
        parts = []
        for rows, entities in groups:
            sweep = self.sweep if entities is None else self.sweep.among(entities)
            known = None if with_known else self.known
            scores, found = top_k(sweep, anchor[rows], relation[rows], k, known)
            parts.append(_listed(rows, queries, scores, found))
        query, triples, scores = map(torch.cat, zip(*parts))
        return query, triples, scores

    def _relations(
        self, queries: Tensor, k: int, candidates: Tensor | None, in_role: bool, with_known: bool
    ) -> Found:
        size = self.graph.num_relations
        relations = torch.arange(size) if candidates is None else candidates
        parts = []
        for rows in torch.arange(len(queries)).split(max(_RELATION_ROWS // size, 1)):
            triples = queries[rows].repeat_interleave(len(relations), dim=0)
            triples[:, 1] = relations.repeat(len(rows))
            scores = self.score(triples)
            if not with_known:
                scores[self.is_known(triples)] = -torch.inf
            if in_role:
                head, rel, tail = triples.to(self.sweep.device).T
                fits = self.known.count(head, rel) * self.known.count(tail, rel + size) > 0
                scores[~fits.cpu()] = -torch.inf
            best, column = scores.view(len(rows), -1).topk(min(k, len(relations)))
            parts.append(_listed(rows, queries, best, relations[column]))
        query, triples, scores = map(torch.cat, zip(*parts))
        return query, triples, scores

    def new_facts(self, relations: list[int], k: int) -> tuple[Tensor, Tensor]:
        """For each relation, the best `k` unknown triples between its known heads and tails."""
        size = self.graph.num_relations
        ends = [(self.seen_as_answer(r + size), self.seen_as_answer(r)) for r in relations]
        pairs = sum(len(heads) * len(tails) for heads, tails in ends)
        if pairs > MAX_PAIRS:
            raise InputError(
                f"That means scoring {pairs:,} pairs, and the limit is {MAX_PAIRS:,}. Ask for one "
                "relation, or give a file of queries."
            )
        parts = [(torch.zeros(0, 3, dtype=torch.long), torch.zeros(0))]
        for relation, (heads, tails) in zip(relations, ends):
            sweep, best = self.sweep.among(tails), parts[0]
            for chunk in heads.split(max(_RELATION_ROWS // min(k + 1, len(tails) + 1), 1)):
                queries = torch.stack([chunk, chunk * 0 + relation, chunk * 0 + MISSING], dim=1)
                found = top_k(sweep, chunk, queries[:, 1], k + 1, self.known)
                _, triples, scores = _listed(torch.arange(len(chunk)), queries, *found)
                # A symmetric relation gives every entity a high score with itself.
                other = triples[:, 0] != triples[:, 2]
                triples, scores = map(torch.cat, zip(best, (triples[other], scores[other])))
                scores, order = scores.topk(min(k, len(scores)))
                best = triples[order], scores
            parts.append(best)
        triples, scores = map(torch.cat, zip(*parts))
        return triples, scores


def _listed(rows: Tensor, queries: Tensor, scores: Tensor, found: Tensor) -> Found:
    """Fills `[len(rows), k]` results into their queries, less the padding."""
    row, column = (scores > -torch.inf).nonzero().T
    asked = queries[rows[row]]
    triples = torch.where(asked == MISSING, found[row, column, None], asked)
    return rows[row], triples, scores[row, column]
