"""A run is a list of stages. Each fits, stores and loads itself, and gives a `Scorer`."""

from kgc_pyg.run.stages.base import Job, Stage, Stored, scorers, scoring
from kgc_pyg.run.stages.embedding import EmbeddingStage
from kgc_pyg.run.stages.ensemble import EnsembleStage

#: Each class by the name that `run.json` lists under `stages`.
STAGES: dict[str, type[Stage]] = {cls.kind: cls for cls in (EmbeddingStage, EnsembleStage)}

__all__ = [
    "STAGES",
    "EmbeddingStage",
    "EnsembleStage",
    "Job",
    "Stage",
    "Stored",
    "scorers",
    "scoring",
]
