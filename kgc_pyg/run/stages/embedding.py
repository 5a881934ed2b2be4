"""The stage that trains one `KGEModel`."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from functools import partial
from typing import Self, cast

from torch import Tensor
from torch_geometric.nn import KGEModel

from kgc_pyg.data.graph import KnowledgeGraph, Triples
from kgc_pyg.errors import InputError
from kgc_pyg.nn import dispatch
from kgc_pyg.nn.scoring import Scorer
from kgc_pyg.run.folder import CHECKPOINT, reading
from kgc_pyg.run.folder.checkpoint import Checkpoint
from kgc_pyg.run.folder.recorder import Recorder
from kgc_pyg.run.placement import place
from kgc_pyg.run.record import Record
from kgc_pyg.run.stages.base import Job, Stage, Stored
from kgc_pyg.run.stages.progress import progress_bar
from kgc_pyg.training.callbacks import Callback
from kgc_pyg.training.loop import Position, Trainer
from kgc_pyg.training.parallel import from_first
from kgc_pyg.training.recipe import Recipe
from kgc_pyg.training.recipes import stored_recipe
from kgc_pyg.training.sharding import EntityShards
from kgc_pyg.training.storage import Description, describe, restore_model, stored_tensors
from kgc_pyg.training.upgrade import upgrade_tensors


class ModelStage(Stage):
    """A stage whose scores are those of a `KGEModel`, whatever the facts."""

    model: KGEModel

    @property
    def title(self) -> str:
        return describe(self.model).title

    def scorer(self, graph: KnowledgeGraph, facts: Triples, below: Scorer | None) -> Scorer:
        return dispatch.scorer(self.model)

    def describe(self) -> Record:
        return cast(Record, describe(self.model).to_dict())

    def tensors(self, graph: KnowledgeGraph) -> Mapping[str, Tensor]:
        return stored_tensors(self.model, graph)


class EmbeddingStage(ModelStage):
    """For a warm start, `initialise` gives the model its first weights."""

    kind = "embedding"

    def __init__(self, model: KGEModel, recipe: Recipe) -> None:
        self.model, self.recipe = model, recipe
        self.callbacks: Sequence[Callback] = ()
        self.initialise: Callable[[], None] | None = None
        self.position, self.start_step = Position(), 0

    @classmethod
    def load(cls, stored: Stored) -> Self:
        if len(stored.instances) > 1:
            raise InputError(f"This run holds one model, and {len(stored.instances)} were given.")
        description = Description.from_dict(stored.record)
        model = restore_model(description, stored.tensors, stored.graph, *stored.instances)
        recipe = stored_recipe(description.name, stored.record["recipe"])
        return cls(model.to(stored.device).eval(), recipe)

    def describe(self) -> Record:
        at = self.position
        return super().describe() | {
            "recipe": self.recipe.flat(),
            "recipe_origins": self.recipe.origins,
            "start_step": self.start_step,
            "steps": at.step,
            "best_step": at.history[at.best]["step"] if at.history else 0,
            "history": at.history,
        }

    def fit(self, job: Job, below: Sequence[Stage], minutes: float | None) -> float:
        start, initialise, self.initialise = time.perf_counter(), self.initialise, None
        used = 0.0
        if initialise is not None and job.checkpoint is None:
            initialise()
            used = time.perf_counter() - start
        if not any(parameter.requires_grad for parameter in self.model.parameters()):
            return used
        trainer = Trainer(self.model, job.graph, self.recipe, job.seed, minutes, shard=True)
        trainer.position.seconds = used
        if job.checkpoint is not None:
            _restore(trainer, job.checkpoint)
        self.position, self.start_step = trainer.position, trainer.position.step
        with progress_bar(self.title, job.progress) as show:
            trainer.fit(show, partial(self._save, job, trainer), self.callbacks)
        return self.position.seconds

    def _save(self, job: Job, trainer: Trainer, at: Position) -> None:
        if not from_first(job.recorder is not None):
            return
        tensors = _state(trainer)
        if not at.at_best:
            tensors |= {f"best.{name}": x for name, x in trainer.best_weights.items()}
        if trainer.shards is not None:
            tensors = _gathered(trainer.shards, tensors, job.recorder)
        if job.recorder is None:
            return
        job.recorder.checkpoint(Checkpoint(job.record, asdict(at), tensors))
        if at.at_best:
            record = job.record | self.describe()
            record |= {"stages": [self.kind], "finished": False, "seconds": at.seconds}
            best = {name: tensors[f"model.{name}"] for name in trainer.best_weights}
            weights = stored_tensors(self.model, job.graph, best)
            job.recorder.unfinished(record | {"metrics": {}}, {self.file: weights})

    def grown(self, graph: KnowledgeGraph, facts: Tensor, seed: int) -> Stage:
        return EmbeddingStage(place(self.model, graph, facts, self.recipe, seed), self.recipe)


def _state(trainer: Trainer) -> dict[str, Tensor]:
    groups = {"model": trainer.model.state_dict(), "optimizer": trainer.optimizer.state}
    return {f"{group}.{name}": x for group, part in groups.items() for name, x in part.items()}


def _gathered(
    shards: EntityShards, tensors: dict[str, Tensor], recorder: Recorder | None
) -> dict[str, Tensor]:
    """With whole tables for the process that writes, which holds them on its disk."""
    wholes = {}
    for name in sorted(filter(shards.is_shared, tensors)):
        if recorder is not None:
            wholes[name] = recorder.scratch(shards.model.num_nodes, like=tensors[name])
        shards.gather(tensors[name], wholes.get(name))
    return tensors | wholes


def _restore(trainer: Trainer, checkpoint: Checkpoint) -> None:
    with reading(CHECKPOINT):
        saved = upgrade_tensors(trainer.model, checkpoint.tensors)
        if (shards := trainer.shards) is not None:
            saved = {
                key: shards.own_rows(x) if shards.is_shared(key) else x for key, x in saved.items()
            }
        trainer.position = Position(**checkpoint.position)
        for name, tensor in _state(trainer).items():
            tensor.copy_(saved[name])
        best = "model" if trainer.position.at_best else "best"
        trainer.best_weights = {x: saved[f"{best}.{x}"].clone() for x in trainer.model.state_dict()}
    checkpoint.tensors.clear()  # they are three or four times the size of the model
