"""What every stage does."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import ClassVar, Self

import torch
from torch import Tensor
from torch_geometric.nn import KGEModel

from kgc_pyg.data.graph import KnowledgeGraph, Triples
from kgc_pyg.evaluation import inference
from kgc_pyg.evidence.fitted import Evidence
from kgc_pyg.nn.scoring import Scorer
from kgc_pyg.run.folder.checkpoint import Checkpoint
from kgc_pyg.run.folder.recorder import Recorder
from kgc_pyg.run.record import Record


@dataclass
class Job:
    """What the stages of a new run are fitted with.

    Attributes:
        record: What was asked for, which a checkpoint keeps.
        progress: Whether this process shows progress.
        recorder: Where this process writes, if it does.
        checkpoint: Where a stopped job goes on from.
    """

    graph: KnowledgeGraph
    device: torch.device
    record: Record
    seed: int = 0
    max_minutes: float | None = None
    progress: bool = False
    recorder: Recorder | None = None
    checkpoint: Checkpoint | None = None


@dataclass
class Stored:
    """What a stage is loaded from.

    Attributes:
        tensors: The stage's own.
        instances: The user's models to load weights into, for classes that only they can build.
    """

    record: Record
    tensors: Mapping[str, Tensor]
    graph: KnowledgeGraph
    device: torch.device
    instances: Sequence[KGEModel] = ()


class Stage(ABC):
    #: Its name in `run.json`.
    kind: ClassVar[str]
    #: The first word of the name of its tensors' file. Stages of one run differ in it.
    file: ClassVar[str] = "weights"
    #: The splits that it learns from, whose triples are never scored as another graph's held-out.
    learns_from: ClassVar[tuple[str, ...]] = ("train",)
    #: Whether it scores only the entities that it was fitted on.
    needs_entities: ClassVar[bool] = True
    #: The first stage's is `run.model`.
    model: KGEModel | None = None
    #: What it has mined from the facts, if anything.
    evidence: Evidence | None = None

    @property
    @abstractmethod
    def title(self) -> str:
        """Its part of the run's title, which is empty if it changes no answer."""

    def reserved_minutes(self, job: Job) -> float:
        """How much of `job.max_minutes` the stages below must leave to this one."""
        return 0.0

    @abstractmethod
    def fit(self, job: Job, below: Sequence[Stage], minutes: float | None) -> float:
        """Learns within `minutes`. Returns the seconds used, with those before a checkpoint."""

    @abstractmethod
    def scorer(self, graph: KnowledgeGraph, facts: Triples, below: Scorer | None) -> Scorer:
        """Scores the entities of `graph`, given some `facts` in its ids."""

    def out_of_fold(self, scorer: Scorer) -> Scorer:
        """Its `scorer`, as it must be for the validation split, if it learnt from that."""
        return scorer

    @abstractmethod
    def describe(self) -> Record:
        """Its entries in `run.json`. It is called before fitting too."""

    @abstractmethod
    def tensors(self, graph: KnowledgeGraph) -> Mapping[str, Tensor]:
        """What `load` needs beside the record and the run's graph."""

    @classmethod
    @abstractmethod
    def load(cls, stored: Stored) -> Self: ...

    @abstractmethod
    def grown(self, graph: KnowledgeGraph, facts: Tensor, seed: int) -> Stage:
        """This stage for a graph with more entities. The first adds their `[n, 3]` facts to it."""


def scorers(stages: Sequence[Stage], graph: KnowledgeGraph, split: str) -> list[Scorer]:
    """Each stage's scorer, given the facts of `train` or `all`. The last is the run's."""
    facts = graph.triples(split)
    made: list[Scorer] = []
    for stage in stages:
        made.append(stage.scorer(graph, facts, made[-1] if made else None))
    return made


@contextmanager
def scoring(stages: Sequence[Stage]) -> Iterator[None]:
    """The context in which to make and use `scorers`."""
    with inference(torch.nn.ModuleList(x.model for x in stages if x.model is not None)):
        yield
