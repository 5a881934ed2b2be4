"""What a new job takes from an earlier run."""

import logging
import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import torch
from torch_geometric.nn import KGEModel

from kgc_pyg.data.graph import KnowledgeGraph
from kgc_pyg.errors import InputError
from kgc_pyg.evidence.fitted import Start
from kgc_pyg.run.carrying import Carrier, earlier_ids
from kgc_pyg.run.jobs.kept_split import fact_keys, with_kept_split
from kgc_pyg.run.load import load
from kgc_pyg.run.run import Run
from kgc_pyg.run.stages import EmbeddingStage, EnsembleStage
from kgc_pyg.training.models import CUSTOM, name_of
from kgc_pyg.training.recipe import Recipe
from kgc_pyg.training.recipes import RecipeSource, choose_recipe
from kgc_pyg.training.storage import describe

# The share of a full run's steps and of its rate: the least, and more by the share that changed.
# It takes the full rate to unlearn removed facts, which would otherwise lead the answers.
_LEAST_STEPS, _STEPS_BY_CHANGE = 0.1, 2.0
_LEAST_RATE, _RATE_BY_CHANGE = 0.25, 50.0
# Of the weights, in one step. With more, they forget the earlier run and have no time to relearn.
_MOST_DECAY = 0.03
_SHORT_RUN = {
    "schedule": "linear",
    "warmup": 0.1,
    "hold": 0.1,
    "validation_triples": 250,  # twelve checks on the usual sample would take as long as the steps
    "patience": 0,  # the MRR dips while the rate is high
}
logger = logging.getLogger("kgc_pyg")


@dataclass
class WarmStart:
    """Call `follow` first, which notes the `changes`."""

    run: Run
    changes: dict[str, int] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        source: Run | str | os.PathLike,
        model: str | KGEModel | type | None,
        recipe: RecipeSource,
    ) -> Self:
        """Refuses a job that cannot start from that run."""
        if not isinstance(source, (Run, str, os.PathLike)):
            raise InputError(f"start_from is a run or its folder, not a {type(source).__name__}.")
        start = cls(source if isinstance(source, Run) else load(source))
        if isinstance(start.run.stages[0], EnsembleStage):
            raise InputError(
                "An ensemble cannot be started from. Start from each member's run, and make a new "
                "ensemble of the results."
            )
        if isinstance(model, type) and start.name != CUSTOM:
            model = name_of(model)
        if start.name == CUSTOM and not isinstance(model, KGEModel):
            raise InputError(
                "That run holds a class of your own. Give an instance of it that has the new "
                "graph's sizes: kgc_pyg.train(graph, instance, start_from=run)."
            )
        asked = describe(model).name if isinstance(model, KGEModel) else str(model or start.name)
        if asked.lower() != start.name:
            raise InputError(
                f"The earlier run's model is {start.name}, so {asked} cannot start from it. Leave "
                "out --model or --start-from."
            )
        if recipe not in (None, "quick"):
            raise InputError("--start-from keeps the earlier run's recipe. Change it with --set.")
        return start

    @property
    def name(self) -> str:
        model = self.run.stages[0].model
        return "rules" if model is None else describe(model).name

    @property
    def has_evidence(self) -> bool:
        return self.run.stages[-1].evidence is not None

    def follow(self, given: KnowledgeGraph, tell: bool = True) -> KnowledgeGraph:
        """The graph, split so that the earlier run is not measured on what it learnt from."""
        old = self.run.graph
        for kind, key in (("entities", "entity_names"), ("relations", "relation_names")):
            kept = int((earlier_ids(given[key], old[key]) >= 0).sum())
            if not kept and (kind == "relations" or self.run.stages[0].needs_entities):
                raise InputError(
                    f"The earlier run knows none of this graph's {kind}, such as "
                    f"{given[key][0]!r}. Leave out --start-from."
                )
            self.changes[f"added_{kind}"] = len(given[key]) - kept
            self.changes[f"removed_{kind}"] = len(old[key]) - kept
        now, before = fact_keys(given), fact_keys(old)
        kept = int(torch.isin(now, before).sum())
        self.changes |= {"added_facts": len(now) - kept, "removed_facts": len(before) - kept}
        graph = with_kept_split(given, old)
        if tell:
            self._tell(given, graph)
        return graph

    def _tell(self, given: KnowledgeGraph, graph: KnowledgeGraph) -> None:
        parts = (
            f"{kind} +{self.changes[f'added_{kind}']:,} -{self.changes[f'removed_{kind}']:,}"
            for kind in ("facts", "entities", "relations")
        )
        logger.info("Starting from %s: %s.", self.run.record["title"], ", ".join(parts))
        asked, kept = ([len(x.valid_triples), len(x.test_triples)] for x in (given, graph))
        if not all(torch.equal(given.rows(x), graph.rows(x)) for x in ("valid", "test")):
            logger.log(
                logging.WARNING if sum(kept) < 0.8 * sum(asked) else logging.INFO,
                "What that run learnt from is not held out, which leaves %s triples for "
                "validation and %s for testing.",
                *(f"{count:,}" for count in kept),
            )

    def _full_recipe(self) -> dict[str, Any]:
        """The steps and rate of the last full run, or they would shrink with each warm start."""
        stage = self.run.stages[0]
        if not isinstance(stage, EmbeddingStage):
            return {}
        own = {"steps": stage.recipe.steps, "lr": stage.recipe.lr}
        return self.run.record.get("warm_start", {}).get("full_recipe", own)

    def recipe(self, graph: KnowledgeGraph, settings: Mapping[str, Any]) -> Recipe:
        """The earlier run's, shorter and gentler the less there is to learn."""
        stage, full, record = self.run.stages[0], self._full_recipe(), self.run.record
        assert isinstance(stage, EmbeddingStage)
        now, before = fact_keys(graph, "train"), fact_keys(self.run.graph, "train")
        # Facts that `add` gave it are in its graph, but the embeddings have not learnt them.
        before = before[: record.get("trained_facts", len(before))]
        kept = int(torch.isin(now, before).sum())
        changed = (len(now) + len(before) - 2 * kept) / len(now)
        if not record.get("finished", True):
            changed += max(1 - record["steps"] / stage.recipe.steps, 0)
        steps = full["steps"] * min(_LEAST_STEPS + _STEPS_BY_CHANGE * changed, 1)
        rate = full["lr"] * min(_LEAST_RATE + _RATE_BY_CHANGE * changed, 1)
        if decay := stage.recipe.weight_decay:
            rate = min(rate, _MOST_DECAY / decay)
        warm = {
            **_SHORT_RUN,
            "steps": math.ceil(steps * max(len(now) / len(before), 1)),
            "lr": float(f"{rate:.3g}"),
        }
        chosen = choose_recipe(self.name, graph, stage.recipe.flat() | warm, settings)
        origins = {
            key: x if x == "settings" else "warm start" if key in warm else "the earlier run"
            for key, x in chosen.origins.items()
        }
        return replace(chosen, origins=origins)

    def initialiser(self, stage: EmbeddingStage, graph: KnowledgeGraph, seed: int) -> Carrier:
        old = self.run.stages[0].model
        return Carrier(old, self.run.graph, stage.model, graph, stage.recipe, seed)

    def evidence_start(self, graph: KnowledgeGraph) -> Start | None:
        evidence = self.run.stages[-1].evidence
        if evidence is None:
            return None
        return evidence.start_for(self.run.graph.relation_names, graph.relation_names)

    def describe(self) -> dict[str, Any]:
        return {**self.changes, "full_recipe": self._full_recipe()}
