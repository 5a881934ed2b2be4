"""A trained model that speaks in names."""

import logging
import os
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from torch import Tensor
from torch_geometric.nn import KGEModel

from kgc_pyg.data.graph import KnowledgeGraph
from kgc_pyg.data.readers import Source, read_named
from kgc_pyg.data.readers.attributes import read_features
from kgc_pyg.data.vocabulary import MISSING, Vocabulary
from kgc_pyg.datasets import resolve
from kgc_pyg.errors import InputError
from kgc_pyg.nn.protocol import feature_width
from kgc_pyg.nn.scoring import Scorer
from kgc_pyg.run import folder, measuring
from kgc_pyg.run.answering import asking
from kgc_pyg.run.answering.answers import Answers, Selection, directed
from kgc_pyg.run.answering.calibration import Calibration, calibrate, classify
from kgc_pyg.run.answering.watching import stamp
from kgc_pyg.run.export import vectors
from kgc_pyg.run.export.files import write_vectors
from kgc_pyg.run.folder.recorder import Recorder
from kgc_pyg.run.placement import grown_graph
from kgc_pyg.run.record import Record, unfinished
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
        self._prepared: tuple[Hashable, Answers] | None = None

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
    def _answers(self) -> Iterator[Answers]:
        """Answers from every fact of the graph. They are kept while the weights stay the same."""
        weights = stamp(self.stages[0].model) if self._shared else None
        with scoring(self.stages):
            if self._prepared is None or self._prepared[0] != weights:
                scorer = scorers(self.stages, self.graph, "all")[-1]
                self._prepared = weights, Answers(scorer, self.graph)
            yield self._prepared[1]

    def _on(self, data: Any) -> "Run":
        """The same stages over another graph, to answer with."""
        if data is None:
            return self
        graph = measuring.matched_to_run(self.stages, self.graph, resolve(data))
        return Run(self.stages, graph, self.record, shared=False)

    def _with_probability(
        self, frame: pd.DataFrame, scores: Tensor, relation: Tensor
    ) -> pd.DataFrame:
        frame.insert(4, "probability", self.calibration(scores, relation).numpy())
        return frame

    def _frame(self, triples: Tensor, scores: Tensor, labels: bool) -> pd.DataFrame:
        frame = self.vocabulary.frame(triples, labels)
        frame.insert(3, "score", scores.numpy())
        return frame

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
        labels: bool = False,
        on: Any = None,
        **reading: Any,
    ) -> pd.DataFrame:
        """The best `k` answers, as rows of `head`, `relation`, `tail` and `score`.

        An entity answers its own query only where the relation has such a fact. On a typed graph,
        answers keep to the types that the relation has at that end.

        Args:
            head, relation, tail: Two of the three.
            k: The most answers for each query.
            queries: In their place, many queries, each with one cell empty or `?`. The result
                then has a `query` column, which counts them from 0.
            candidates: The only names to consider.
            type: The only type of entity to consider.
            seen_in_role: Whether to consider only entities known at that end of that relation.
            include_known: Whether to list the triples of the graph, in any split, as well.
            skip_unknown: Whether to leave out the queries that have an unknown name.
            probability: Whether to add a `probability`. See `calibration.condition`.
            labels: Whether to add `head_label` and `tail_label`.
        """
        given = head, relation, tail
        if sum(name is not None for name in given) != (2 if queries is None else 0):
            raise InputError("Give two of head, relation and tail, or else queries alone.")
        if queries is None and reading:
            raise TypeError(f"predict() got an unexpected keyword argument {[*reading][0]!r}")
        run = self._on(on)
        if queries is None:
            asked, numbers = asking.one_query(run.vocabulary, given), torch.arange(1)
        else:
            asked, numbers = asking.read_queries(run.vocabulary, queries, reading, skip_unknown)
        with run._answers() as answers:
            allowed = asking.allowed_answers(run.vocabulary, answers, asked, candidates, type)
            selection = Selection(_positive(k), allowed, seen_in_role, include_known)
            query, triples, scores = answers.complete(asked, selection)
        frame = run._frame(triples, scores, labels)
        if probability:
            heads = (asked[query, 0] == MISSING) * self.graph.num_relations
            frame = self._with_probability(frame, scores, triples[:, 1] + heads)
        return frame if queries is None else frame.assign(query=numbers[query].numpy())

    def score(
        self,
        triples: Source,
        *,
        skip_unknown: bool = False,
        probability: bool = False,
        labels: bool = False,
        on: Any = None,
        **reading: Any,
    ) -> pd.DataFrame:
        """Each triple's `score`, in the order given, and whether it is `known`."""
        run = self._on(on)
        ids = asking.read_triples(run.vocabulary, triples, reading, skip_unknown)
        with run._answers() as answers:
            scores, known = answers.score(ids), answers.is_known(ids)
        frame = run._frame(ids, scores, labels)
        if probability:
            frame = self._with_probability(frame, scores, ids[:, 1])
        return frame.assign(known=known.numpy())

    def discover(
        self, relation: str | None = None, k: int = 10, *, labels: bool = False, on: Any = None
    ) -> pd.DataFrame:
        """The best `k` new facts of a relation, or of the whole graph.

        Both entities are known in their roles, and differ. Scores do not compare across
        relations, so a run with validation triples orders the facts by `probability`.
        """
        relations = list(range(self.graph.num_relations))
        if relation is not None:
            relations = [self.vocabulary.relations.id(relation)]
        run = self._on(on)
        with run._answers() as answers:
            triples, scores = answers.new_facts(relations, _positive(k))
        calibrated = len(self.graph.valid_triples) > 0
        frame = run._frame(triples, scores, labels)
        if calibrated:
            frame = self._with_probability(frame, scores, triples[:, 1])
        order = ["probability", "score"] if calibrated else ["score"]
        return frame.sort_values(order, ascending=False).head(k).reset_index(drop=True)

    @property
    def calibration(self) -> Calibration:
        """How scores become probabilities. It is fitted on first use."""
        if "calibration" not in self.record:
            self.calibrate()
        return Calibration(**self.record["calibration"])

    def _false(self, source: Source | None, split: str, reading: dict[str, Any]) -> Tensor | None:
        """The user's false triples, checked, or else those that the graph has for a split."""
        if source is None:
            own = getattr(self.graph, f"{split}_negatives", None)
            return own if own is not None and len(own) else None
        false = asking.read_false(self.vocabulary, source, reading)
        with self._answers() as answers:
            facts = self.vocabulary.frame(false[answers.is_known(false)])
        if len(facts):
            raise InputError(f"The false triple {tuple(facts.iloc[0])} is a fact of the graph.")
        return false

    def calibrate(self, false_triples: Source | None = None, **reading: Any) -> Calibration:
        """Fits probabilities to the validation triples and, if there are any, false triples."""
        false = self._false(false_triples, "valid", reading)
        with self._answers() as answers:
            self.record["calibration"] = asdict(calibrate(answers, false))
        return self.calibration

    def classify(self, false_triples: Source | None = None, **reading: Any) -> dict[str, float]:
        """`accuracy`, `calibration_error` and `brier` on the test triples and false triples."""
        false = self._false(false_triples, "test", reading)
        if false is None or not len(self.graph.test_triples):
            raise InputError("Classification needs test triples, and false triples beside them.")
        with self._answers() as answers:
            return classify(answers, self.calibration, self.graph.test_triples, false)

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
    ) -> "Run":
        """A new run that also knows the unseen entities in `facts`. No other score changes.

        Args:
            facts: Triples with known relations, each with at least one unseen entity.
            features: The new entities' features, for a model that was trained with some.
        """
        table = read_named(facts, **reading)
        ends = table.words[pd.unique(table.codes[:, [0, 2]].ravel())]
        names = [name for name in ends if not self.vocabulary.entities.knows(name)]
        if not names:
            raise InputError(f"{table.source} names no unseen entity.")
        x = None if features is None else read_features(features, names, **reading)
        model = self.stages[0].model
        width = 0 if model is None else feature_width(model)
        if width != (0 if x is None else x.size(1)):
            raise InputError(f"This model takes {width} features for each new entity.")
        graph = grown_graph(self.graph, names, x)
        ids = Vocabulary(graph).triples(table)
        old = (ids[:, [0, 2]].amax(dim=1) < self.graph.num_nodes).nonzero()[:, 0]
        if len(old):
            where = table.where(int(old[0]))
            raise InputError(f"{where} has no unseen entity. Train again to learn it.")
        stages = [stage.grown(graph, ids.unique(dim=0), seed) for stage in self.stages]
        added = [*self.record.get("added_entities", []), *names]
        return Run(stages, graph, self.record | {"added_entities": added}, shared=False)

    def save(self, out: str | os.PathLike, overwrite: bool = False) -> None:
        """Writes a run folder that stands alone."""
        target, advice = Path(out).expanduser(), "Replace it with --overwrite, or name another."
        folder.check_target(target, overwrite, advice)
        record = self.record | {"stages": [stage.kind for stage in self.stages]}
        with folder.locked(target):
            folder.check_target(target, overwrite, advice)  # again, under the lock
            tensors = {stage.file: stage.tensors(self.graph) for stage in self.stages}
            self.record = Recorder(target, self.graph).finish(record, tensors)


def _positive(k: int) -> int:
    if k < 1:
        raise InputError(f"k must be at least 1, not {k}.")
    return k
