"""A trained model that speaks in names."""

import logging
import os
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from torch import Tensor
from torch_geometric.nn import KGEModel

from kgc_pyg.data.graph import KnowledgeGraph
from kgc_pyg.data.readers import Source
from kgc_pyg.data.vocabulary import MISSING, Vocabulary
from kgc_pyg.datasets import resolve
from kgc_pyg.errors import InputError
from kgc_pyg.evidence.listing import strongest_rules
from kgc_pyg.nn.scoring import Scorer
from kgc_pyg.run import folder, measuring
from kgc_pyg.run.adding import with_facts
from kgc_pyg.run.answering import asking
from kgc_pyg.run.answering.advice import Adviser
from kgc_pyg.run.answering.answers import Selection, directed
from kgc_pyg.run.answering.auditing import doubtful_facts
from kgc_pyg.run.answering.calibration import (
    Calibration,
    classification_metrics,
    labelled,
)
from kgc_pyg.run.answering.probabilities import Probabilities
from kgc_pyg.run.answering.reasoning import Reasoner
from kgc_pyg.run.answering.watching import stamp
from kgc_pyg.run.export import vectors
from kgc_pyg.run.export.files import write_vectors
from kgc_pyg.run.record import Record, unfinished
from kgc_pyg.run.report import write_report
from kgc_pyg.run.stages import Stage, scorers, scoring, stage_of

logger = logging.getLogger("kgc_pyg")


class Run:
    """What `kgc_pyg.train` and `kgc_pyg.load` return.

    A method that takes triples takes a file, a DataFrame or a list, and as keywords the reading
    options of `kgc_pyg.read`, such as `columns`, `encoding` and `separator`. One that takes `on`
    works with another graph's facts: a `KnowledgeGraph`, a data set's name or any source of
    `kgc_pyg.read`, which is matched to the run by name.

    Args:
        stages: The fitted stages, or a lone trained model.
        shared: Whether others hold the model, and so may change its weights.

    Attributes:
        graph: The `KnowledgeGraph` that it was trained on.
        record: The contents of `run.json`.
    """

    def __init__(
        self,
        stages: Sequence[Stage] | KGEModel | None,
        graph: KnowledgeGraph,
        record: Record,
        shared: bool = True,
    ) -> None:
        if not isinstance(stages, Sequence):
            stages = [] if stages is None else [stage_of(stages, record)]
        self.stages, self.graph, self.record = list(stages), graph, record
        self._shared = shared
        self._prepared: tuple[Hashable, Adviser] | None = None
        self._probabilities = Probabilities(self.stages, graph, record)

    def __repr__(self) -> str:
        sizes = f"entities={self.graph.num_nodes}, relations={self.graph.num_relations}"
        state = ", unfinished" if unfinished(self.record) else ""
        return f"Run({self.record['title']!r}, {sizes}{state})"

    @property
    def model(self) -> Any:
        """The `KGEModel`, or `None` if the run has none."""
        self._shared = True
        return self.stages[0].model

    @model.setter
    def model(self, model: KGEModel) -> None:
        self.stages[0].model, self._shared, self._prepared = model, True, None

    @property
    def metrics(self) -> dict[str, dict[str, Any]]:
        """The `valid` and `test` metrics at the end of training."""
        return self.record["metrics"]

    @property
    def history(self) -> pd.DataFrame:
        """The loss, and the metrics on a sample of the validation split, at each check."""
        return pd.DataFrame(self.record["history"])

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.graph)

    @contextmanager
    def _advising(self) -> Iterator[Adviser]:
        """The adviser is kept while the weights stay the same."""
        weights = stamp(self.stages[0].model) if self._shared else None
        with scoring(self.stages):
            if self._prepared is None or self._prepared[0] != weights:
                parts = self.stages, self.graph, self.vocabulary, self._probabilities
                self._prepared = weights, Adviser(*parts)
            yield self._prepared[1]

    def _on(self, data: Any) -> Run:
        """The same stages over another graph, to answer with."""
        if data is None:
            return self
        graph = measuring.matched_to_run(self.stages, self.graph, resolve(data))
        run = Run(self.stages, graph, self.record, shared=False)
        run._probabilities = self._probabilities
        return run

    def evaluate(self, split: str = "test", *, on: Any = None, **options: Any) -> dict[str, Any]:
        """`kgc_pyg.evaluate` on this run's graph, with that function's options.

        Args:
            on: Another graph, whose `valid` or `test` triples are ranked, given its training
                triples. The split `all` ranks every triple of it, given the run's training
                triples. Those that the run learnt from are left out, and counted as `trained_on`.
        """
        if on is not None:
            return measuring.measure_on(self.stages, self.graph, resolve(on), split, **options)
        return measuring.measure(self.stages, self.graph, [split], **options)[split]

    def predict(
        self,
        head: str | None = None,
        relation: str | None = None,
        tail: str | None = None,
        k: int = 10,
        *,
        queries: Source | None = None,
        candidates: Iterable[str] | None = None,
        type: str | None = None,
        seen_in_role: bool = False,
        include_known: bool = False,
        skip_unknown: bool = False,
        probability: bool = False,
        explain: bool = False,
        labels: bool = False,
        on: Any = None,
        **reading: Any,
    ) -> pd.DataFrame:
        """The best `k` answers, as rows of `head`, `relation`, `tail` and `score`.

        An entity answers its own query only where the relation has such a fact. On a typed graph,
        answers keep to the types that the relation has at that end.

        Args:
            head, relation, tail: Two of the three. A head or a tail alone asks for the likeliest
                missing facts about it, as `discover` gives them.
            k: The most answers for each query.
            queries: In their place, many queries, each with one cell empty or `?`. The result
                then has a `query` column, which counts them from 0.
            candidates: The only names to consider.
            type: The only type of entity to consider.
            seen_in_role: Whether to consider only entities known at that end of that relation.
            include_known: Whether to list the triples of the graph, in any split, as well.
            skip_unknown: Whether to leave out the queries that have an unknown name.
            probability: Whether to add a `probability`. See `calibration.condition`.
            explain: Whether to add `reasons`, each answer's strongest. See `explain`.
            labels: Whether to add `head_label` and `tail_label`.
        """
        given = head, relation, tail
        count = sum(name is not None for name in given)
        about = count == 1 and relation is None and queries is None
        if not about and count != (2 if queries is None else 0):
            raise InputError(
                "Give two of head, relation and tail, or a head or a tail alone, or queries alone."
            )
        if queries is None and reading:
            raise TypeError(f"predict() got an unexpected keyword argument {[*reading][0]!r}")
        run = self._on(on)
        if about:
            if candidates is not None or type or seen_in_role or include_known:
                raise InputError("To choose among answers, give a relation too.")
            entity = run.vocabulary.entities.id(tail if head is None else head)
            with run._advising() as adviser:
                found = adviser.gaps.about(entity, head is not None, _positive(k))
                return adviser.suggestions(*found, labels)
        if queries is None:
            asked, numbers = asking.one_query(run.vocabulary, given), torch.arange(1)
        else:
            asked, numbers = asking.read_queries(run.vocabulary, queries, reading, skip_unknown)
        with run._advising() as adviser:
            answers = adviser.answers
            allowed = asking.allowed_answers(run.vocabulary, answers, asked, candidates, type)
            selection = Selection(_positive(k), allowed, seen_in_role, include_known)
            if adviser.ranking is not None:
                selection.across_relations = adviser.log_probability
            query, triples, scores = answers.complete(asked, selection)
            shown = {"probability": probability, "explain": explain, "labels": labels}
            frame = adviser.frame(triples, scores, asked[query, 0] == MISSING, **shown)
        return frame if queries is None else frame.assign(query=numbers[query].numpy())

    def score(
        self,
        triples: Source,
        *,
        skip_unknown: bool = False,
        probability: bool = False,
        explain: bool = False,
        labels: bool = False,
        on: Any = None,
        **reading: Any,
    ) -> pd.DataFrame:
        """Each triple's `score`, in the order given, and whether it is `known`."""
        run = self._on(on)
        ids = asking.read_triples(run.vocabulary, triples, reading, skip_unknown)
        with run._advising() as adviser:
            shown = {"probability": probability, "explain": explain, "labels": labels}
            frame = adviser.frame(ids, adviser.answers.score(ids), None, **shown)
            return frame.assign(known=adviser.answers.is_known(ids).numpy())

    def explain(
        self,
        head: str,
        relation: str,
        tail: str,
        k: int = 10,
        *,
        labels: bool = False,
        on: Any = None,
    ) -> pd.DataFrame:
        """The `k` strongest rules behind a triple, and then what speaks against it.

        Each row has the `rule` as text, the `support` among its `cases`, its `confidence`, the
        `facts` that it stands on, and its `kind`: `path`, `constant`, `against` or `none`.

        Args:
            labels: Whether to show entities by their display labels.
        """
        run = self._on(on)
        triple = asking.one_query(run.vocabulary, (head, relation, tail))
        with run._advising() as adviser:
            return pd.DataFrame(adviser.reasons(triple, None, labels, _positive(k))[0])

    def rules(
        self,
        relation: str | None = None,
        k: int | None = 50,
        *,
        max_steps: int = 2,
        labels: bool = False,
    ) -> pd.DataFrame:
        """The `k` strongest rules of a relation, or of all, counted in the training facts.

        Args:
            max_steps: The longest paths to list. The ranker may use up to six steps.
        """
        chosen = None if relation is None else self.vocabulary.relations.id(relation)
        evidence = self._probabilities.evidence
        if evidence is None:
            raise InputError("This run has no rules. Train one with --evidence.")
        reasoner = Reasoner(self.graph, "train", None, evidence)
        rules, k = evidence.patterns.rules, k and _positive(k)
        return strongest_rules(
            reasoner.facts.graph, rules, reasoner.wording(labels), chosen, k, max_steps
        )

    def discover(
        self, relation: str | None = None, k: int = 10, *, labels: bool = False, on: Any = None
    ) -> pd.DataFrame:
        """The `k` likeliest missing facts of a relation, or of the whole graph, with `reasons`.

        Every entity that has the relation, or others that go with it, is asked about.
        """
        relations = list(range(self.graph.num_relations))
        if relation is not None:
            relations = [self.vocabulary.relations.id(relation)]
        with self._on(on)._advising() as adviser:
            found = adviser.gaps.likeliest(relations, _positive(k))
            return adviser.suggestions(*found.best(), labels)

    def audit(self, k: int = 100, *, labels: bool = False) -> pd.DataFrame:
        """The graph's `k` most doubtful facts, each judged by rules and models that never saw it.

        Each has its `plausibility` and `reasons` and, where there is a likelier triple, that as
        `replacement`, with `replacement_reasons`.
        """
        with_embeddings = self.stages[0].model is not None
        return doubtful_facts(self.graph, self.vocabulary, _positive(k), labels, with_embeddings)

    def report(
        self, out: str | os.PathLike, k: int = 25, *, audit: bool = True, overwrite: bool = False
    ) -> Path:
        """Writes one HTML page: accuracy, and `k` suggestions, doubtful facts and rules."""
        return write_report(self, out, k, audit, overwrite)

    @property
    def calibration(self) -> Calibration:
        """What the probabilities of `predict` and `score` mean."""
        return self._probabilities.calibration

    def _false(self, source: Source | None, split: str, reading: dict[str, Any]) -> Tensor | None:
        """The user's false triples, checked, or else those that the graph has for a split."""
        if source is None:
            own = getattr(self.graph, f"{split}_negatives", None)
            return own if own is not None and len(own) else None
        false = asking.read_false(self.vocabulary, source, reading)
        with self._advising() as adviser:
            facts = self.vocabulary.frame(false[adviser.answers.is_known(false)])
        if len(facts):
            raise InputError(f"The false triple {tuple(facts.iloc[0])} is a fact of the graph.")
        return false

    def calibrate(self, false_triples: Source | None = None, **reading: Any) -> Calibration:
        """Fits probabilities to the validation triples and, if there are any, false triples."""
        false = self._false(false_triples, "valid", reading)
        with scoring(self.stages):
            self._probabilities.calibrate(false)
        return self.calibration

    def classify(self, false_triples: Source | None = None, **reading: Any) -> dict[str, float]:
        """`accuracy`, `calibration_error` and `brier` on the test triples and false triples.

        Only the training facts count as evidence. A graph's own false validation triples are
        fitted on for this, if the run has no such fit.
        """
        false = self._false(false_triples, "test", reading)
        if false is None or not len(self.graph.test_triples):
            raise InputError("Classification needs test triples, and false triples beside them.")
        triples, truth = labelled(self.graph.test_triples, false)
        with self._advising() as adviser:
            if self.calibration.slope is not None:
                chance = adviser.probability(triples, adviser.answers.score(triples), None)
            else:
                chance = self._probabilities.unseen(triples, self._false(None, "valid", {}))
        return classification_metrics(chance, truth)

    def embeddings(self, kind: str = "entities") -> pd.DataFrame:
        """The learnt rows of the `entities` or the `relations`, by name."""
        frame = vectors.embeddings(self.stages[0].model, self.graph, kind)
        if frame is None:
            raise InputError(f"This run has no table of embeddings for its {kind}.")
        return frame

    @contextmanager
    def _first_scorer(self) -> Iterator[Scorer]:
        """Vectors are the first stage's, since those above it score no product."""
        with scoring(self.stages):
            yield scorers(self.stages[:1], self.graph, "all")[0]

    def candidate_vectors(self) -> pd.DataFrame:
        """One vector for each entity, by name, to put in an inner-product index."""
        with self._first_scorer() as scorer:
            sweep = vectors.product_sweep(scorer)
            rows = torch.cat([sweep.candidates(i) for i in range(len(sweep.blocks))])
        return vectors.by_name(rows, self.graph.entity_names)

    def query_vectors(self, queries: Source, **reading: Any) -> pd.DataFrame:
        """One vector for each head or tail query, to search that index with."""
        asked, _ = asking.read_queries(self.vocabulary, queries, reading)
        if not len(asked) or (asked[:, 1] == MISSING).any():
            raise InputError("Query vectors need one or more queries, each for a head or a tail.")
        with self._first_scorer() as scorer:
            anchor, relation = directed(asked.to(scorer.device), self.graph.num_relations)
            rows = vectors.product_sweep(scorer).queries(anchor, relation)[0]
        index = self.vocabulary.frame(asked).mask((asked == MISSING).numpy(), "")
        return pd.DataFrame(rows.cpu().numpy(), index=pd.MultiIndex.from_frame(index))

    def export(
        self,
        out: str | os.PathLike,
        queries: Source | None = None,
        overwrite: bool = False,
        **reading: Any,
    ) -> list[Path]:
        """Writes those four kinds of vectors, as far as they exist, to Parquet files in `out`."""
        frames = {}
        for kind in ("entities", "relations"):
            if (frame := vectors.embeddings(self.stages[0].model, self.graph, kind)) is not None:
                frames[kind] = frame
        with self._first_scorer() as scorer:
            if scorer.product:
                frames["candidates"] = self.candidate_vectors()
        if queries is not None:
            frames["queries"] = self.query_vectors(queries, **reading)
        if not frames:
            logger.warning("This run has no embeddings or other vectors to export.")
        return write_vectors(Path(out).expanduser(), frames, overwrite)

    def add_entities(
        self,
        facts: Source,
        *,
        features: str | os.PathLike | pd.DataFrame | None = None,
        seed: int = 0,
        **reading: Any,
    ) -> Run:
        """A new run that also knows `facts`, which count as evidence at once.

        Unseen entities are placed among the embeddings, and no other embedding changes.

        Args:
            facts: Triples with known relations.
            features: The new entities' features, for a model that was trained with some.
        """
        stages, graph = with_facts(self.stages, self.graph, facts, features, seed, reading)
        added = [
            *self.record.get("added_entities", []),
            *graph.entity_names[self.graph.num_nodes :],
        ]
        # With no new entity, both runs hold one model.
        self._shared |= (same_model := stages is self.stages)
        run = Run(stages, graph, self.record | {"added_entities": added}, same_model)
        run._probabilities.evidence = self._probabilities.evidence
        return run

    def save(self, out: str | os.PathLike, overwrite: bool = False) -> None:
        """Writes a run folder that stands alone."""
        target, advice = Path(out).expanduser(), "Replace it with --overwrite, or name another."
        folder.check_target(target, overwrite, advice)
        with folder.locked(target):
            folder.check_target(target, overwrite, advice)  # again, under the lock
            self._write(target)
            (target / folder.CHECKPOINT).unlink(missing_ok=True)

    def _write(self, target: Path) -> None:
        """To a folder that the caller has locked."""
        later, tensors = self._probabilities.stored()
        record = self.record | {"stages": [stage.kind for stage in self.stages]} | later
        tensors |= {stage.file: stage.tensors(self.graph) for stage in self.stages}
        self.record.update(folder.write_run(target, record, tensors, self.graph))


def _positive(k: int) -> int:
    if k < 1:
        raise InputError(f"k must be at least 1, not {k}.")
    return k
