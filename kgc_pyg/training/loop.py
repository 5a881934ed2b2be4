"""The one training loop."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
import torch.distributed as dist
from torch import Tensor
from torch_geometric.nn import KGEModel

from kgc_pyg.data.graph import KnowledgeGraph
from kgc_pyg.errors import InputError
from kgc_pyg.evaluation.metrics import check_fit, known_triples, ranks, summarise, validation_sample
from kgc_pyg.nn.protocol import belong_to, device_of, entity_tables, trained_on, use_graph
from kgc_pyg.training.callbacks import Callback
from kgc_pyg.training.objective import Objective
from kgc_pyg.training.optimizer import RowAdam
from kgc_pyg.training.parallel import from_first, sum_gradients, world
from kgc_pyg.training.recipe import Recipe
from kgc_pyg.training.sharding import EntityShards, can_shard

# A check validates and saves. Twelve leave room for that within a tenth of the run.
CHECKS = 12
_VALIDATION_SCORES = 10**8
_VALIDATION_SHARE = 0.05
_RANK_NOISE = 0.3  # about two standard deviations of the change in one triple's MRR between checks


class Diverged(InputError):
    """The loss stopped being finite."""


@dataclass
class Position:
    """How far a run has come. With the weights and moments, it is all that resuming needs."""

    step: int = 0
    seconds: float = 0.0
    progress: float = 0.0
    history: list[dict[str, Any]] = field(default_factory=list)
    best: int = -1  # the position in `history` of the weights that are kept

    @property
    def at_best(self) -> bool:
        return self.history[self.best]["step"] == self.step


def derived_seed(*parts: int) -> int:
    return int(np.random.SeedSequence([part % 2**64 for part in parts]).generate_state(1)[0])


def reseed(device: torch.device, *parts: int) -> None:
    seed = derived_seed(*parts)
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        torch.cuda.default_generators[device.index].manual_seed(seed)


@contextmanager
def seeded(device: torch.device, *parts: int) -> Iterator[None]:
    """Seeds torch, and gives the caller's random state back afterwards."""
    with torch.random.fork_rng([device] if device.type == "cuda" else []):
        reseed(device, *parts)
        yield


@contextmanager
def sparse_gradients(model: KGEModel, enabled: bool = True) -> Iterator[None]:
    tables = [(table, table.sparse) for table in entity_tables(model).values()]
    for table, _ in tables:
        table.sparse = enabled
    try:
        yield
    finally:
        for table, sparse in tables:
            table.sparse = sparse


def give_graph(model: KGEModel, graph: KnowledgeGraph) -> None:
    """Makes `graph` the one that a model belongs to, and passes any messages over."""
    before = trained_on(model)
    names = list(graph.entity_names), list(graph.relation_names)
    if before is not None and (before.entity_names, before.relation_names) != names:
        raise InputError(
            "The model was trained on a graph with other names, or with them in another order, so "
            "its ids mean something else here. Train a new model on this graph."
        )
    check_fit(model, graph)
    use_graph(model, graph.to_dict())
    belong_to(model, graph)


class Trainer:
    """Trains a model on its own device, and leaves it with the weights that validated best.

    Every random draw depends on the seed and the step alone, so a resumed run repeats.

    Args:
        max_minutes: Fits the learning-rate schedule into this time, in place of `recipe.steps`.
        shard: Whether several processes share out the entity tables, where the model and the recipe
            allow it. The model is then whole again when `fit` returns, and the trainer is used up.
    """

    def __init__(
        self,
        model: KGEModel,
        graph: KnowledgeGraph,
        recipe: Recipe,
        seed: int = 0,
        max_minutes: float | None = None,
        shard: bool = False,
    ) -> None:
        self._started = time.perf_counter()
        give_graph(model, graph)
        self.model, self.graph, self.recipe, self.seed = model, graph, recipe, seed
        self.budget = None if max_minutes is None else 60 * max_minutes
        self.device = device_of(model)
        self.rank, self.processes = world()
        self.objective = Objective(model, graph, recipe)
        self.shards = EntityShards(model) if shard and can_shard(model, recipe) else None
        self.optimizer = RowAdam(model, recipe)
        self.position = Position()
        #: That of the last step.
        self.loss = torch.full((), torch.nan)
        self.best_weights: dict[str, Tensor] = {}

        self.batch_size = min(recipe.batch_size, len(self.objective.triples))
        if self.batch_size < 2 * self.processes - 1:
            raise InputError(
                f"A batch of {self.batch_size} is too small for {self.processes} processes."
            )
        self._order: tuple[int, Tensor] | None = None
        self._check_seconds = 0.0

        size = recipe.validation_triples or max(_VALIDATION_SCORES // graph.num_nodes, 250)
        size = size if recipe.validation_triples else min(size, 3000)
        held_out = len(graph.valid_triples)
        self._validation = validation_sample(graph, size)
        self._known = known_triples(graph, "all", self.device) if held_out else None
        # Later weights are nearly always better, so a sample's noise must not decide against them.
        sampled = max(len(self._validation), 1)
        self._noise_margin = _RANK_NOISE * ((1 - sampled / max(held_out, 1)) / sampled) ** 0.5

    @property
    def finished(self) -> bool:
        at = self.position
        stale = 0 < self.recipe.patience <= len(at.history) - 1 - at.best
        # A plateau is no reason to stop, since most of the gain comes as the rate falls.
        worse = stale and at.history[-1]["mrr"] < 0.95 * at.history[at.best]["mrr"]
        return at.progress >= 1 or worse

    def fit(
        self,
        on_step: Callable[[Position], None] = lambda _: None,
        on_check: Callable[[Position], None] = lambda _: None,
        callbacks: Sequence[Callback] = (),
    ) -> None:
        """Trains from `position` to the end."""
        callbacks = callbacks if self.rank == 0 else ()
        with ExitStack() as stack:
            for callback in callbacks:
                callback.on_start(self)
                stack.callback(callback.on_end, self)
            self._fit(on_step, on_check, callbacks)
            if self.shards is not None:  # the whole tables take the room of the moments
                self.optimizer.state.clear()
                self.best_weights.clear()
                self.shards.join()

    def _fit(
        self,
        on_step: Callable[[Position], None],
        on_check: Callable[[Position], None],
        callbacks: Sequence[Callback],
    ) -> None:
        at = self.position
        start = self._started - at.seconds
        self.model.train()
        try:
            with seeded(self.device, self.seed), self.stepping(), torch.enable_grad():
                while not self.finished:
                    loss = self._until_check(start, on_step, callbacks)
                    began = time.perf_counter()
                    at.seconds = began - start
                    if validates := self._can_validate():
                        self._check(loss, start)
                    on_check(at)
                    on_step(at)
                    for callback in callbacks if validates else ():
                        callback.on_check(self)
                    self._check_seconds = max(self._check_seconds, time.perf_counter() - began)
        finally:
            self.model.zero_grad()
            self.model.load_state_dict(self.best_weights, strict=False)
            self.model.eval()

    def stepping(self) -> AbstractContextManager:
        """The context for `step`. A compiled step cannot have sparse gradients."""
        return sparse_gradients(self.model, not self.recipe.compile)

    def _until_check(
        self, start: float, on_step: Callable[[Position], None], callbacks: Sequence[Callback]
    ) -> float:
        at = self.position
        stage, first = int(at.progress * CHECKS), at.step
        total = torch.zeros((), device=self.device)
        while int(at.progress * CHECKS) == stage:
            self.loss, at.progress = self.step(start)
            total += self.loss
            at.step += 1
            # Reading the loss makes the host wait for a GPU.
            if (total.is_cpu or at.step % 64 == 0) and not total.isfinite():
                break
            on_step(at)
            for callback in callbacks:
                callback.on_step(self)
        weights = torch.stack([total, *(p.detach().sum() for p in self.model.parameters())])
        if self.shards is not None:
            dist.all_reduce(weights)
        if not weights.isfinite().all():
            kept = "The best model so far is kept" if at.history else "There is no model yet"
            raise Diverged(
                f"The loss became NaN or infinite by step {at.step}. {kept}. "
                f"Lower the learning rate, as in --set lr={self.recipe.lr / 10:g}."
            )
        return total.item() / (at.step - first)

    def step(self, start: float = 0.0) -> tuple[Tensor, float]:
        """Takes the step at `position`. Returns its loss and the progress after it."""
        at = self.position
        reseed(self.device, self.seed, 0, at.step)
        batch = self.objective.sample(self._batch())
        if self.shards is not None:
            self.shards.borrow(self.objective.entities(batch, self.processes))
        loss = self.objective(batch, self.rank, self.processes)
        if not loss.requires_grad:  # the model has nothing to learn
            return loss, 1.0
        loss.backward()
        loss, progress = loss.detach(), (at.step + 1) / self.recipe.steps
        if self.budget is not None:  # the last check belongs to the budget
            progress = (time.perf_counter() - start) / max(self.budget - self._check_seconds, 1e-9)
        if self.processes > 1:  # the first process keeps time for all
            mine = torch.stack([loss.float(), loss.new_tensor(progress * (self.rank == 0)).float()])
            loss, shared = sum_gradients(self.model.parameters(), mine)
            progress = progress if self.budget is None else shared.item()
        if self.shards is not None:
            self.shards.give_back()
        self.optimizer.step(at.step, self.recipe.rate(at.progress))
        return loss, min(max(progress, at.progress), 1.0)

    def _batch(self) -> Tensor:
        """The next triples of an endless run of shuffled epochs, so that no batch is short."""
        size = len(self.objective.triples)
        epoch, offset = divmod(self.position.step * self.batch_size, size)
        index = self._shuffled(epoch)[offset : offset + self.batch_size]
        if missing := self.batch_size - len(index):
            index = torch.cat([index, self._shuffled(epoch + 1)[:missing]])
        return index

    def _shuffled(self, epoch: int) -> Tensor:
        if self._order is None or self._order[0] != epoch:
            generator = torch.Generator(self.device).manual_seed(derived_seed(self.seed, 1, epoch))
            size = len(self.objective.triples)
            self._order = epoch, torch.randperm(size, generator=generator, device=self.device)
        return self._order[1]

    def validate(self) -> dict[str, float]:
        """The metrics on a fixed sample of the validation triples, if there are any."""
        if self._known is None:
            return {}
        if self.shards is not None:
            return summarise(self.shards.ranks(self.graph, self._validation, self._known))
        shared = self.processes > 1
        options: dict[str, Any] = {"subset": self._validation, "known": self._known}
        return summarise(ranks(self.model, self.graph, "valid", distributed=shared, **options))

    def _can_validate(self) -> bool:
        """A short time limit leaves out some validations, or they would use most of it."""
        at = self.position
        if self.budget is None or not at.history or at.progress >= 1:
            return True
        since = at.seconds - at.history[-1]["seconds"]
        before_last = at.seconds + 2 * self._check_seconds <= self.budget
        return from_first(before_last and self._check_seconds <= _VALIDATION_SHARE * since)

    def _check(self, loss: float, start: float) -> None:
        at, metrics = self.position, self.validate()
        at.seconds = time.perf_counter() - start
        at.history.append({"step": at.step, "seconds": at.seconds, "loss": loss, **metrics})
        if not metrics or metrics["mrr"] >= max(x["mrr"] for x in at.history) - self._noise_margin:
            at.best = len(at.history) - 1
            self.best_weights.clear()
            self.best_weights.update(
                (name, value.detach().to("cpu", copy=True))
                for name, value in self.model.state_dict().items()
            )
