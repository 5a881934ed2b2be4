"""What a report says, as plain data. A part that cannot be made says why, under `missing`."""

import copy
import logging
from collections.abc import Callable
from pathlib import PurePath
from typing import Any

import pandas as pd

from kgc_pyg.data.graph import KnowledgeGraph
from kgc_pyg.data.summary import describe
from kgc_pyg.errors import InputError
from kgc_pyg.evidence import gaps
from kgc_pyg.run.answering.calibration import MISSING_FACT
from kgc_pyg.run.record import unfinished
lazy from kgc_pyg.run.run import Run

Part = dict[str, Any]
_EACH = 3  # entries for one relation, where the lists would otherwise be full of it
_RULES_SEEN = 5000
logger = logging.getLogger("kgc_pyg")


def contents(run: Run, k: int, audit: bool) -> dict[str, Any]:
    graph, record = _without_folders(run.graph), run.record
    labels = "entity_labels" in graph
    sources = [x["source"] for x in getattr(graph, "reading", {}).get("tables", [])]
    facts = graph.num_edges + len(graph.valid_triples) + len(graph.test_triples)
    return {
        "source": getattr(graph, "dataset", "") or ", ".join(dict.fromkeys(sources)),
        "model": record["title"],
        "unfinished": unfinished(record),
        "added": "added_entities" in record,
        "changes": record.get("warm_start"),
        "sizes": {"facts": facts, "entities": graph.num_nodes, "relations": graph.num_relations},
        "read": describe(graph),
        "left_out": {k: x for k, x in getattr(graph, "left_out", {}).items() if x},
        "accuracy": _part("Measuring accuracy", lambda: _accuracy(run)),
        "suggestions": _part("Looking for missing facts", lambda: _suggestions(run, k, labels)),
        "doubts": _part("Checking the facts", lambda: {"rows": _rows(run.audit(k, labels=labels))})
        if audit
        else {"missing": "The facts were not checked for this report."},
        "rules": _part("Listing rules", lambda: _rules(run, k, labels)),
    }


def _part(doing: str, make: Callable[[], Part]) -> Part:
    logger.info("%s.", doing)
    try:
        return {"missing": None, **make()}
    except InputError as error:
        logger.warning("The report leaves this out. %s", error)
        return {"missing": str(error)}


def _without_folders(graph: KnowledgeGraph) -> KnowledgeGraph:
    """A page that is passed on names the files, but not where they lie."""
    graph, reading = copy.copy(graph), getattr(graph, "reading", {})
    if tables := reading.get("tables"):
        named = [{**x, "source": PurePath(x["source"]).name} for x in tables]
        graph.reading = {**reading, "tables": named}
    return graph


def _rows(frame: pd.DataFrame) -> list[dict[str, Any]]:
    """An entity goes by its label, if it has one."""
    shown = {end: frame[f"{end}_label"] for end in ("head", "tail") if f"{end}_label" in frame}
    return frame.assign(**shown).to_dict("records")


def _accuracy(run: Run) -> Part:
    """A test split that the run has left unranked stays so."""
    split = "test" if "test" in run.metrics else "valid"
    if not len(run.graph[f"{split}_triples"]):
        raise InputError("No facts were kept back from training, so there was nothing to test on.")
    whole = run.evaluate(split, by="relation", baseline=True)
    relations = sorted(whole["by_relation"].items(), key=lambda item: -item[1]["triples"])
    return {
        "split": split,
        "whole": whole,
        "relations": relations,
        "unmeasured": run.graph.num_relations - len(relations),
        "listed_rivals": f"{split}_rivals" in run.graph,
    }


def _suggestions(run: Run, k: int, labels: bool) -> Part:
    """Where there is too much to search, the relations that cost least are searched."""
    with run._advising() as adviser:
        finder, graph = adviser.gaps, run.graph
        sides = gaps.asked_sides(finder.examiner).tolist()
        queries = pd.Series([len(gaps.plausible_anchors(finder.examiner, x)) for x in sides])
        pairs = queries.sort_values(kind="stable").cumsum() * graph.num_nodes
        chosen = sorted(pairs.index[pairs <= gaps.MAX_PAIRS])
        if not chosen:
            raise InputError("The graph is too large to search. Ask about one entity at a time.")
        # One relation's easy cases often fill the first list, so a second has the others' best.
        found = finder.likeliest(chosen, k, _EACH)
        best, others = (
            _rows(adviser.suggestions(triples, chances, labels)) if len(triples) else []
            for triples, chances in (found.best(), found.others())
        )
    skipped = [graph.relation_names[i] for i in pairs.index[pairs > gaps.MAX_PAIRS]]
    return {"rows": best, "others": others, "skipped": skipped, "meaning": MISSING_FACT}


def _rules(run: Run, k: int, labels: bool) -> Part:
    """A run without evidence has some once it has made suggestions."""
    frame = run.rules(k=_RULES_SEEN, labels=labels)
    return {"rows": _rows(frame.groupby("relation").head(_EACH)[:k])}
