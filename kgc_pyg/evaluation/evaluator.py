"""Ranking a graph's triples under one protocol, for any number of scorers and splits."""

import copy
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from kgc_pyg.data.graph import SPLITS, KnowledgeGraph, Triples
from kgc_pyg.data.known import KnownTriples, both_sides
from kgc_pyg.data.names import Names
from kgc_pyg.data.statistics import CATEGORIES, count_unseen, relation_categories
from kgc_pyg.data.vocabulary import Vocabulary
from kgc_pyg.errors import InputError, check_choice
from kgc_pyg.evaluation.answer_types import AnswerTypes
from kgc_pyg.evaluation.baseline import FrequencyGuess
from kgc_pyg.evaluation.ranking import count_listed_rivals, count_rivals
from kgc_pyg.evaluation.sweep import Sweep
from kgc_pyg.nn.scoring import Scorer

METRICS = ("mrr", "mr", "hits@1", "hits@3", "hits@10")
TIE_RULES = ("mean", "random", "optimistic", "pessimistic")


def known_triples(graph: KnowledgeGraph, split: str, device: torch.device) -> KnownTriples:
    head, rel, tail = (x.to(device) for x in graph.triples(split))
    return KnownTriples((head, rel, tail), graph.num_nodes, graph.num_relations)


def summarise(rank: Tensor) -> dict[str, Any]:
    """The metrics of the ranks that are not NaN. With none, each metric is `None`."""
    rank = rank[~rank.isnan()]
    values = 1 / rank, rank, rank <= 1, rank <= 3, rank <= 10
    return {k: x.double().mean().item() if len(rank) else None for k, x in zip(METRICS, values)}


@dataclass
class Evaluator:
    """Use it under `inference`. `kgc_pyg.evaluate` explains the attributes, but for one:

    Attributes:
        known: The true triples, which are no rivals. By default, those of all splits.
    """

    graph: KnowledgeGraph
    device: torch.device
    ties: str = "mean"
    seed: int = 0
    batch_size: int | None = None
    distributed: bool = False
    known: KnownTriples | None = None
    candidates: Iterable[str] | None = None

    @cached_property
    def entities(self) -> Tensor:
        """The sorted ids of the candidates."""
        if self.candidates is None:
            return torch.arange(self.graph.num_nodes, device=self.device)
        return Vocabulary(self.graph).entities.distinct(self.candidates).to(self.device)

    @cached_property
    def types(self) -> AnswerTypes | None:
        return AnswerTypes.of(self.graph, self.device)

    @cached_property
    def baseline(self) -> FrequencyGuess:
        return FrequencyGuess(self.graph, self.device, self.types)

    def ranks(
        self, scorer: Scorer | FrequencyGuess, split: str, subset: Tensor | None = None
    ) -> Tensor:
        """`[2, n]` ranks of each triple's tail and head. An answer that is no candidate has NaN."""
        check_choice("split", split, SPLITS)
        check_choice("tie rule", self.ties, TIE_RULES)
        chosen = slice(None) if subset is None else subset
        head, rel, tail = (x[chosen].to(self.device) for x in self.graph.triples(split))
        if not len(head):
            raise InputError(f"The graph has no {split} triples to rank.")
        anchor, relation, answer = both_sides((head, rel, tail), self.graph.num_relations)
        ranked = torch.ones_like(answer, dtype=torch.bool)
        if self.candidates is not None:
            ranked = torch.isin(answer, self.entities)
            if not ranked.any():
                raise InputError(f"No candidate is an answer of the {split} triples to rank.")

        mine = ranked
        if self.distributed:  # by anchor, so that a repeated question stays with one process
            mine = ranked & (anchor % dist.get_world_size() == dist.get_rank())
        counts = head.new_zeros(len(answer), 2)
        if mine.any():
            listed = None
            if self.candidates is None and f"{split}_rivals" in self.graph:
                listed = self.graph[f"{split}_rivals"][:, chosen].flatten(0, 1)[mine.cpu()]
            counts[mine] = self._count(scorer, (anchor[mine], relation[mine], answer[mine]), listed)
        if self.distributed:
            dist.all_reduce(counts)

        above, tied = counts.cpu().double().T
        if self.ties == "random":
            draw = torch.rand(len(tied), generator=torch.Generator().manual_seed(self.seed))
            ahead = (draw.double() * (tied + 1)).floor()
        else:
            ahead = tied * {"optimistic": 0, "mean": 0.5, "pessimistic": 1}[self.ties]
        return (1 + above + ahead).masked_fill(~ranked.cpu(), torch.nan).view(2, -1)

    def _count(
        self, scorer: Scorer | FrequencyGuess, queries: Triples, listed: Tensor | None
    ) -> Tensor:
        if listed is not None:
            if isinstance(scorer, FrequencyGuess):
                return scorer.count_listed_rivals(queries, listed)
            return count_listed_rivals(Sweep(scorer), queries, listed)
        self.known = self.known or known_triples(self.graph, "all", self.device)
        if isinstance(scorer, FrequencyGuess):
            return scorer.count_rivals(queries, self.entities, self.known)
        sweep = Sweep(scorer, self.entities, types=self.types)
        return count_rivals(sweep, queries, self.known, self.batch_size)

    def metrics(
        self,
        scorer: Scorer,
        split: str,
        relations: Iterable[str] | None = None,
        by: str | None = None,
        beside: Mapping[str, Scorer | FrequencyGuess] | None = None,
    ) -> dict[str, Any]:
        """What `evaluate` returns. Each scorer `beside` adds its metrics under its own key."""
        if by is not None:
            check_choice("grouping", by, ("relation", "category"))
        subset = None
        if relations is not None:
            chosen = Names("relation", self.graph.relation_names).distinct(relations)
            subset = torch.isin(self.graph.triples(split)[1].cpu(), chosen).nonzero()[:, 0]
            if not len(subset):
                raise InputError(f"Those relations have no {split} triples to rank.")
        rank = self.ranks(scorer, split, subset)
        others = {key: self.ranks(other, split, subset) for key, other in (beside or {}).items()}
        counted = (~rank.isnan()).any(dim=0).nonzero()[:, 0]
        position = counted if subset is None else subset[counted]

        def describe(columns: Tensor) -> dict[str, Any]:
            nested = {key: summarise(other[:, columns]) for key, other in others.items()}
            return {**summarise(rank[:, columns]), "triples": len(columns), **nested}

        result = describe(counted)
        result["unseen"] = self._count_unseen(split, position)
        if by is not None:
            group, names = self.graph.triples(split)[1].cpu()[position], self.graph.relation_names
            if by == "category":
                category = [CATEGORIES.index(name) for name in relation_categories(self.graph)]
                group, names = torch.tensor(category)[group], CATEGORIES
            groups = counted[group.argsort(stable=True)].split(group.bincount().tolist())
            result[f"by_{by}"] = {
                name: {
                    **describe(columns),
                    "head": summarise(rank[1, columns]),
                    "tail": summarise(rank[0, columns]),
                }
                for name, columns in zip(names, groups)
                if len(columns)
            }
        return result

    def _count_unseen(self, split: str, position: Tensor) -> int:
        ranked = copy.copy(self.graph)
        ranked.test_triples = self.graph.rows(split)[position]
        return count_unseen(ranked, "test")
