"""What a run keeps of its evidence."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch
from torch import Tensor

from kgc_pyg.data.mirrors import Mirror
from kgc_pyg.evidence.examiner import Examiner, Facts, Size
from kgc_pyg.evidence.network import Committee
from kgc_pyg.evidence.patterns import Patterns
from kgc_pyg.evidence.scorer import EvidenceScorer, Ranked
from kgc_pyg.nn.scoring import Scorer

WITH_MODEL, WITHOUT_MODEL = Size(64, 48), Size(32, 96)
_COMMITTEES = ("ranker", "gaps", "judge", "practised")


class Start(NamedTuple):
    """The parts of an earlier `Evidence` that no held-out triple can flatter."""

    practised: Committee
    gaps: Committee
    report: Mapping[str, Any]


@dataclass
class Evidence:
    """A committee that has not been fitted is empty.

    Attributes:
        mirrors: The relations whose missing mirrors come first.
        size: Of a shortlist.
        ranker: Orders a shortlist. See `rank`.
        gaps: Gives the odds that a new triple is true. See `fit_gaps`.
        judge: Tells true triples from the user's false ones. See `fit_judge`.
        practised: The ranker before it met the validation split, which a warm start goes on from.
        report: How fitting went.
        validation: What fitting ranked out of fold, for the run's own metrics. It is used once.
    """

    patterns: Patterns
    mirrors: list[Mirror]
    size: Size = WITH_MODEL
    ranker: Committee = field(default_factory=Committee)
    gaps: Committee = field(default_factory=Committee)
    judge: Committee = field(default_factory=Committee)
    practised: Committee = field(default_factory=Committee)
    report: dict[str, Any] = field(default_factory=dict)
    validation: Ranked | None = None

    def scorer(self, facts: Facts, model: Scorer | None) -> Scorer:
        examiner = Examiner(facts, self.patterns, model)
        if not self.ranker:
            return examiner.model
        return EvidenceScorer(examiner, self.ranker, self.size, self.mirrors)

    def out_of_fold(self, scorer: Any) -> Scorer:
        """One of its scorers, which now ranks a validation query as if it had never seen it."""
        if len(self.ranker) > 1:
            scorer = copy.copy(scorer)
            scorer.out_of_fold, scorer.ranked, self.validation = True, self.validation, None
        return scorer

    def start_for(self, own: Sequence[str], relations: Sequence[str]) -> Start:
        """What a run on a changed graph can take over. `own` names this one's relations."""
        ids = {name: i for i, name in enumerate(own)}
        old = torch.tensor([ids.get(name, -1) for name in relations])
        old = torch.cat([old, torch.where(old < 0, old, old + len(own))])
        return Start(self.practised.renumbered(old), self.gaps.renumbered(old), self.report)

    def describe(self) -> dict[str, Any]:
        return {
            **self.report,
            "rules": len(self.patterns.rules.body),
            "longest_path": len(self.patterns.rules.limits),
            "shortlist": list(self.size),
            "mirrors": [list(mirror) for mirror in self.mirrors],
        }

    def tensors(self) -> dict[str, Tensor]:
        tensors = self.patterns.tensors()
        for name in _COMMITTEES:
            tensors |= getattr(self, name).state_dict(prefix=f"{name}.")
        return tensors

    @classmethod
    def restored(cls, described: Mapping[str, Any], tensors: Mapping[str, Tensor]) -> Evidence:
        mirrors = [Mirror(*values) for values in described["mirrors"]]
        size = Size(*described["shortlist"])
        committees: dict[str, Any] = {x: Committee.restored(tensors, f"{x}.") for x in _COMMITTEES}
        patterns = Patterns.from_tensors(tensors)
        return cls(patterns, mirrors, size, **committees, report=dict(described))
