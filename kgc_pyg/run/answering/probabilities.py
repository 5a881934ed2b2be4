"""Which of a run's fits gives its probabilities, and fitting one when it is first needed."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace

from torch import Tensor

from kgc_pyg.data.graph import KnowledgeGraph
from kgc_pyg.evidence.fitted import Evidence
from kgc_pyg.evidence.network import Committee
from kgc_pyg.nn.scoring import Scorer
from kgc_pyg.run.answering.calibration import AGAINST_FALSE, Calibration, Calibrator, judged
from kgc_pyg.run.answering.reasoning import Reasoner
from kgc_pyg.run.record import Record
from kgc_pyg.run.stages import Stage, scorers

FILE = "calibration"
logger = logging.getLogger("kgc_pyg")


def model_scorer(stages: Sequence[Stage], graph: KnowledgeGraph) -> Scorer | None:
    return None if stages[0].model is None else scorers(stages[:1], graph, "train")[0]


class Probabilities:
    """Belongs to a run and its own graph. Its methods that fit go under `inference`.

    Attributes:
        evidence: The run's own, with whatever was fitted later. A run of embeddings alone has none
            until a probability is asked for.
    """

    def __init__(self, stages: Sequence[Stage], graph: KnowledgeGraph, record: Record) -> None:
        self.stages, self.graph, self.record = stages, graph, record
        self.evidence = stages[-1].evidence if stages else None

    @property
    def calibration(self) -> Calibration:
        stored = self.record.get("calibration", {})
        return Calibration(**{key: x for key, x in stored.items() if key != "evidence"})

    def _calibrator(self) -> Calibrator:
        return Calibrator(self.graph, model_scorer(self.stages, self.graph), self.evidence)

    def with_gaps(self) -> Evidence:
        if self.evidence is None or not self.evidence.gaps:
            calibrator = self._calibrator()
            logger.info("Fitting probabilities. kgc-pyg calibrate keeps them in the run.")
            self.evidence = calibrator.with_gaps()
        return self.evidence

    def unseen(self, triples: Tensor, false: Tensor | None) -> Tensor:
        """The probabilities of `[n, 3]` triples, given the training facts alone.

        Args:
            false: What to fit on, for this call only, if the run has no fit on false triples.
        """
        calibrator = self._calibrator()
        judge = calibrator.evidence.judge
        if not judge and false is not None:
            judge = calibrator.with_judge(false).judge
        if judge:
            return judged(judge, calibrator.examiner, triples)
        model = model_scorer(self.stages, self.graph)
        return Reasoner(self.graph, "train", model, self.with_gaps()).gaps.probability(triples)

    def calibrate(self, false: Tensor | None) -> None:
        calibration = Calibration()
        if false is None:
            self.evidence = replace(self.with_gaps(), judge=Committee())
        else:
            self.evidence = self._calibrator().with_judge(false)
            counts = {"true": len(self.graph.valid_triples), "false": len(false)}
            calibration.condition = AGAINST_FALSE.format(**counts)
        self.record["calibration"] = {"condition": calibration.condition}

    def stored(self) -> tuple[Record, dict[str, Mapping[str, Tensor]]]:
        """What to add to the record and the files, beyond the stages' own."""
        if self.evidence is None or self.evidence is self.stages[-1].evidence:
            return {}, {}
        described = asdict(self.calibration) | {"evidence": self.evidence.describe()}
        described = {key: x for key, x in described.items() if x is not None}
        return {"calibration": described}, {FILE: self.evidence.tensors()}

    def restore(self, tensors: Mapping[str, Mapping[str, Tensor]]) -> None:
        if FILE in tensors:
            self.evidence = Evidence.restored(self.record["calibration"]["evidence"], tensors[FILE])
