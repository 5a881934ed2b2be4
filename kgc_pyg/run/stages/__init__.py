"""A run is a list of stages. Each fits, stores and loads itself, and gives a `Scorer`."""

from torch_geometric.nn import KGEModel

from kgc_pyg.run.record import Record
from kgc_pyg.run.stages.base import Job, Stage, Stored, scorers, scoring
from kgc_pyg.run.stages.embedding import EmbeddingStage
from kgc_pyg.run.stages.ensemble import EnsembleStage
from kgc_pyg.run.stages.evidence import EvidenceStage, RulesStage
from kgc_pyg.training.recipes import stored_recipe
from kgc_pyg.training.storage import describe

#: Each class by the name that `run.json` lists under `stages`.
STAGES: dict[str, type[Stage]] = {
    cls.kind: cls for cls in (EmbeddingStage, EnsembleStage, EvidenceStage, RulesStage)
}

__all__ = [
    "STAGES",
    "EmbeddingStage",
    "EnsembleStage",
    "EvidenceStage",
    "Job",
    "RulesStage",
    "Stage",
    "Stored",
    "scorers",
    "scoring",
    "stage_of",
]


def stage_of(model: KGEModel, record: Record) -> Stage:
    """The stage of a model that is already trained."""
    description = describe(model)
    if description.members:
        return EnsembleStage(model, record.get("members", []))
    return EmbeddingStage(model, stored_recipe(description.name, record.get("recipe", {})))
