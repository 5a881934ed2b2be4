"""A trained model that speaks in names."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, fields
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
from kgc_pyg.errors import InputError, check_choice, check_free
from kgc_pyg.evaluation import evaluate, inference
from kgc_pyg.run import export, folder
from kgc_pyg.run.answers import Answers
from kgc_pyg.run.calibration import Calibration, calibrate, classify
from kgc_pyg.run.placement import grown_graph, place
from kgc_pyg.training.recipe import Recipe


class Run:
    """What `kgc_pyg.train` and `kgc_pyg.load` return.

    A method that takes triples takes a file, a DataFrame or a list, and as keywords the
    `columns`, `encoding` and `separator` of `kgc_pyg.read`.

    Attributes:
        model: The `KGEModel`.
        graph: The `KnowledgeGraph` that it was trained on.
        record: The contents of `run.json`.
    """

    def __init__(self, model: KGEModel, graph: KnowledgeGraph, record: dict[str, Any]) -> None:
        self.model, self.graph, self.record = model, graph, record
        self._prepared: tuple[list[tuple[int, int]], Answers] | None = None

    def __repr__(self) -> str:
        sizes = f"entities={self.graph.num_nodes}, relations={self.graph.num_relations}"
        return f"Run({self.record['title']!r}, {sizes})"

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
        stamp = [(p.data_ptr(), p._version) for p in self.model.parameters()]
        with inference(self.model):
            if self._prepared is None or self._prepared[0] != stamp:
                self._prepared = stamp, Answers(self.model, self.graph)
            yield self._prepared[1]

    def _triples(self, source: Source, reading: dict[str, Any]) -> Tensor:
        return self.vocabulary.triples(read_named(source, **reading))

    def _queries(self, source: Source, reading: dict[str, Any]) -> Tensor:
        table = read_named(source, blanks=1, **reading)
        queries = self.vocabulary.triples(table, placeholder="?")
        for row in ((queries == MISSING).sum(dim=1) != 1).nonzero()[:1, 0].tolist():
            raise InputError(f"{table.where(row)}: a query has exactly one cell empty or '?'.")
        return queries

    def _frame(
        self, triples: Tensor, scores: Tensor, probability: bool, labels: bool, heads: Any = False
    ) -> pd.DataFrame:
        frame = self.vocabulary.frame(triples, labels)
        frame.insert(3, "score", scores.numpy())
        if probability:
            relation = triples[:, 1] + heads * self.graph.num_relations
            frame.insert(4, "probability", self.calibration(scores, relation).numpy())
        return frame

    def evaluate(self, split: str = "test", **options: Any) -> dict[str, Any]:
        """`kgc_pyg.evaluate` on this run's model and graph."""
        return evaluate(self.model, self.graph, split, **options)

    def predict(
        self,
        head: str | None = None,
        relation: str | None = None,
        tail: str | None = None,
        k: int = 10,
        *,
        queries: Source | None = None,
        candidates: Iterable[str] | None = None,
        seen_in_role: bool = False,
        include_known: bool = False,
        probability: bool = False,
        labels: bool = False,
        **reading: Any,
    ) -> pd.DataFrame:
        """The best `k` answers, as rows of `head`, `relation`, `tail` and `score`.

        Args:
            head, relation, tail: Two of the three.
            k: The most answers for each query.
            queries: In their place, many queries, each with one cell empty or `?`. The result
                then has a `query` column, which counts them from 0.
            candidates: The only names to consider.
            seen_in_role: Whether to consider only entities known at that end of that relation.
            include_known: Whether to list the triples of the graph, in any split, as well.
            probability: Whether to add a `probability`. See `calibration.condition`.
            labels: Whether to add `head_label` and `tail_label`.
        """
        names, given = self.vocabulary, (head, relation, tail)
        if sum(name is not None for name in given) != (2 if queries is None else 0):
            raise InputError("Give two of head, relation and tail, or else queries alone.")
        if queries is None:
            if reading:
                raise TypeError(f"predict() got an unexpected keyword argument {[*reading][0]!r}")
            kinds = zip((names.entities, names.relations, names.entities), given)
            asked = torch.tensor([[MISSING if x is None else kind.id(x) for kind, x in kinds]])
        else:
            asked = self._queries(queries, reading)

        allowed = None
        if candidates is not None:
            by_relation = asked[:, 1] == MISSING
            if by_relation.any() and not by_relation.all():
                raise InputError("One list of candidates cannot serve both entities and relations.")
            kind = names.relations if by_relation.any() else names.entities
            allowed = kind.index(
                [candidates] if isinstance(candidates, str) else candidates
            ).unique()
        with self._answers() as answers:
            found = answers.complete(asked, _positive(k), allowed, seen_in_role, include_known)
        query, triples, scores = found
        frame = self._frame(triples, scores, probability, labels, asked[query, 0] == MISSING)
        return frame if queries is None else frame.assign(query=query.numpy())

    def score(
        self, triples: Source, *, probability: bool = False, labels: bool = False, **reading: Any
    ) -> pd.DataFrame:
        """Each triple's `score`, in the order given, and whether it is `known`."""
        ids = self._triples(triples, reading)
        with self._answers() as answers:
            scores, known = answers.score(ids), answers.is_known(ids)
        return self._frame(ids, scores, probability, labels).assign(known=known.numpy())

    def discover(
        self, relation: str | None = None, k: int = 10, *, labels: bool = False
    ) -> pd.DataFrame:
        """The best `k` new facts of a relation, or of the whole graph.

        Both entities are known in their roles, and differ. Scores do not compare across
        relations, so a run with validation triples orders the facts by `probability`.
        """
        relations = list(range(self.graph.num_relations))
        if relation is not None:
            relations = [self.vocabulary.relations.id(relation)]
        with self._answers() as answers:
            triples, scores = answers.new_facts(relations, _positive(k))
        calibrated = len(self.graph.valid_triples) > 0
        frame = self._frame(triples, scores, calibrated, labels)
        order = ["probability", "score"] if calibrated else ["score"]
        return frame.sort_values(order, ascending=False).head(k).reset_index(drop=True)

    @property
    def calibration(self) -> Calibration:
        """How scores become probabilities. It is fitted on first use."""
        if "calibration" not in self.record:
            self.calibrate()
        return Calibration(**self.record["calibration"])

    def calibrate(self, false_triples: Source | None = None, **reading: Any) -> Calibration:
        """Fits probabilities to the validation triples and, if there are any, false triples."""
        with self._answers() as answers:
            false = getattr(self.graph, "valid_negatives", None)
            if false_triples is not None:
                false = self._triples(false_triples, reading)
                for row in self.vocabulary.frame(false[answers.is_known(false)][:1]).to_numpy():
                    raise InputError(f"The false triple {tuple(row)} is a fact of the graph.")
            self.record["calibration"] = asdict(calibrate(answers, false))
        return self.calibration

    def classify(self, false_triples: Source | None = None, **reading: Any) -> dict[str, float]:
        """`accuracy`, `calibration_error` and `brier` on the test triples and false triples."""
        false = getattr(self.graph, "test_negatives", None)
        false = false if false_triples is None else self._triples(false_triples, reading)
        if false is None or not len(false) or not len(self.graph.test_triples):
            raise InputError("Classification needs test triples, and false triples beside them.")
        with self._answers() as answers:
            return classify(answers, self.calibration, self.graph.test_triples, false)

    def embeddings(self, kind: str = "entities") -> pd.DataFrame:
        """The learnt rows of the `entities` or the `relations`, by name."""
        check_choice("kind", kind, ("entities", "relations"))
        if kind == "entities":
            return export.embeddings(self.model, "node_emb", self.graph.entity_names)
        return export.embeddings(self.model, "rel_emb", self.graph.relation_names)

    def candidate_vectors(self) -> pd.DataFrame:
        """One vector for each entity, by name, to put in an inner-product index."""
        with self._answers() as answers:
            sweep = export.require_product(answers.sweep)
            vectors = torch.cat([sweep.candidates(i) for i in range(len(sweep.blocks))])
        return export.by_name(vectors, self.graph.entity_names)

    def query_vectors(self, queries: Source, **reading: Any) -> pd.DataFrame:
        """One vector for each head or tail query, to search that index with."""
        asked = self._queries(queries, reading)
        head, relation, tail = asked.T
        if not len(asked) or (relation == MISSING).any():
            raise InputError("Query vectors need one or more queries, each for a head or a tail.")
        with self._answers() as answers:
            sweep = export.require_product(answers.sweep)
            directed = relation + (head == MISSING) * self.graph.num_relations
            vectors = sweep.queries(head.maximum(tail).to(sweep.device), directed.to(sweep.device))
        index = self.vocabulary.frame(asked).mask((asked == MISSING).numpy(), "")
        return pd.DataFrame(vectors[0].cpu().numpy(), index=pd.MultiIndex.from_frame(index))

    def export(
        self,
        out: str | os.PathLike,
        queries: Source | None = None,
        overwrite: bool = False,
        **reading: Any,
    ) -> list[Path]:
        """Writes those four kinds of vectors, as far as they exist, to Parquet files in `out`."""
        frames = {kind: self.embeddings(kind) for kind in ("entities", "relations")}
        with self._answers() as answers:
            if answers.sweep.form.product:
                frames["candidates"] = self.candidate_vectors()
        if queries is not None:
            frames["queries"] = self.query_vectors(queries, **reading)
        paths = [Path(out).expanduser() / f"{kind}.parquet" for kind in frames]
        for path in paths:
            check_free(path, overwrite)
        paths[0].parent.mkdir(parents=True, exist_ok=True)
        for path, frame in zip(paths, frames.values()):
            export.write_vectors(path, frame)
        return paths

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
        if "members" in self.record:
            raise InputError("Add the entities to each member's run, and make a new ensemble.")
        table = read_named(facts, **reading)
        ends = table.words[pd.unique(table.codes[:, [0, 2]].ravel())]
        names = [name for name in ends if not self.vocabulary.entities.knows(name)]
        if not names:
            raise InputError(f"{table.source} names no unseen entity.")
        x = None if features is None else read_features(features, names)
        if getattr(self.model, "x", None) is not None or x is not None:
            width = 0 if self.graph.x is None else self.graph.x.size(1)
            if x is None or x.size(1) != width:
                raise InputError(f"This model takes {width} features for each new entity.")
        graph = grown_graph(self.graph, names, x)
        ids = Vocabulary(graph).triples(table)
        for row in (ids[:, [0, 2]].amax(dim=1) < self.graph.num_nodes).nonzero()[:1, 0].tolist():
            raise InputError(f"{table.where(row)} has no unseen entity. Train again to learn it.")
        own = {f.name for f in fields(Recipe)}
        recipe = Recipe(**{key: x for key, x in self.record["recipe"].items() if key in own})
        model = place(self.model, graph, ids.unique(dim=0), recipe, seed)
        added = [*self.record.get("added_entities", []), *names]
        return Run(model, graph, {**self.record, "added_entities": added})

    def save(self, out: str | os.PathLike, overwrite: bool = False) -> None:
        """Writes a run folder that stands alone."""
        target = Path(out).expanduser()
        folder.check_target(target, overwrite, "Replace it with --overwrite, or name another.")
        with folder.locked(target):
            folder.write_run(target, self.record, self.model.state_dict(), self.graph)


def _positive(k: int) -> int:
    if k < 1:
        raise InputError(f"k must be at least 1, not {k}.")
    return k
