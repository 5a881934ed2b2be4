"""The stages that answer from the graph's own facts."""

import logging
import time
from collections.abc import Mapping, Sequence
from functools import partial
from typing import ClassVar, Self

import torch
from torch import Tensor

from kgc_pyg.data.graph import KnowledgeGraph, Triples
from kgc_pyg.evidence.budget import seconds_reserved
from kgc_pyg.evidence.examiner import Facts
from kgc_pyg.evidence.fitted import Evidence, Start
from kgc_pyg.evidence.fitting import fit_evidence
from kgc_pyg.evidence.team import led_by_first
from kgc_pyg.nn.scoring import Scorer
from kgc_pyg.run.placement import add_facts
from kgc_pyg.run.record import Record
from kgc_pyg.run.stages.base import Job, Stage, Stored, scorers, scoring
from kgc_pyg.run.stages.progress import step_lines
from kgc_pyg.training.loop import seeded
from kgc_pyg.training.parallel import world

logger = logging.getLogger("kgc_pyg")


class EvidenceStage(Stage):
    """Re-ranks the shortlist of the stage below by rules and counts."""

    kind = file = "evidence"
    learns_from: ClassVar[tuple[str, ...]] = ("train", "valid")
    needs_entities = False

    def __init__(self, evidence: Evidence | None = None, start: Start | None = None) -> None:
        self.evidence, self.start = evidence, start

    @property
    def fitted(self) -> Evidence:
        assert self.evidence is not None
        return self.evidence

    @property
    def title(self) -> str:
        return "evidence" if self.evidence is None or self.evidence.ranker else ""

    def reserved_minutes(self, job: Job) -> float:
        return seconds_reserved(job.graph, 60 * (job.max_minutes or 0)) / 60

    def fit(self, job: Job, below: Sequence[Stage], minutes: float | None) -> float:
        start, seconds = time.perf_counter(), None if minutes is None else 60 * minutes
        with scoring(below), seeded(torch.device("cpu"), job.seed, 2):
            model = scorers(below, job.graph, "train")[-1] if below else None
            show = step_lines(self.kind, job.progress)
            task = partial(fit_evidence, job.graph, model, seconds, show, self.start)
            self.evidence = led_by_first(task, at_hand=model)
        if world()[0] == 0 and (unused := self.evidence.report.get("unused")):
            logger.warning("The run answers without evidence: %s.", unused)
        return time.perf_counter() - start

    def scorer(self, graph: KnowledgeGraph, facts: Triples, below: Scorer | None) -> Scorer:
        if below is not None and not self.fitted.ranker:
            return below
        return self.fitted.scorer(Facts(facts, graph.num_nodes, graph.num_relations), below)

    def out_of_fold(self, scorer: Scorer) -> Scorer:
        return self.fitted.out_of_fold(scorer)

    def describe(self) -> Record:
        return {"evidence": self.evidence.describe()} if self.evidence else {}

    def tensors(self, graph: KnowledgeGraph) -> Mapping[str, Tensor]:
        return self.fitted.tensors()

    @classmethod
    def load(cls, stored: Stored) -> Self:
        return cls(Evidence.restored(stored.record["evidence"], stored.tensors))

    def grown(self, graph: KnowledgeGraph, facts: Tensor, seed: int) -> Stage:
        return self


class RulesStage(EvidenceStage):
    """Evidence with no embeddings below it, so it suits any graph with the same relations."""

    kind = "rules"
    learns_from = ("train",)

    @property
    def title(self) -> str:
        return "rules"

    def describe(self) -> Record:
        return super().describe() | {"model": "rules", "history": []}

    def grown(self, graph: KnowledgeGraph, facts: Tensor, seed: int) -> Stage:
        add_facts(graph, facts)
        return self
