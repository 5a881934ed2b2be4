"""Giving a trained run more facts."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from kgc_pyg.data.graph import KnowledgeGraph
from kgc_pyg.data.known import KnownTriples
from kgc_pyg.data.readers import Source, read_named
from kgc_pyg.data.readers.attributes import read_features
from kgc_pyg.data.vocabulary import Vocabulary
from kgc_pyg.errors import InputError
from kgc_pyg.nn.protocol import feature_width
from kgc_pyg.run.placement import add_facts, grown_graph
from kgc_pyg.run.stages import Stage


def with_facts(
    stages: Sequence[Stage],
    old: KnowledgeGraph,
    facts: Source,
    features: str | os.PathLike | pd.DataFrame | None,
    seed: int,
    reading: Mapping[str, Any],
) -> tuple[Sequence[Stage], KnowledgeGraph]:
    """The stages and the graph that also have `facts`. Those given stay as they are."""
    table, entities = read_named(facts, **reading), Vocabulary(old).entities
    ends = table.words[pd.unique(table.codes[:, [0, 2]].ravel())]
    names = [name for name in ends if not entities.knows(name)]
    x, model = None, stages[0].model
    if names and features is not None:
        columns = getattr(old, "feature_names", None)
        x = read_features(features, names, feature_names=columns, **reading)
    width = 0 if model is None else feature_width(model)
    if names and width != (0 if x is None else x.size(1)):
        raise InputError(f"This model takes {width} features for each new entity.")

    graph = grown_graph(old, names, x)
    ids = Vocabulary(graph).triples(table)
    known = KnownTriples(old.triples("all"), graph.num_nodes, graph.num_relations)
    ids = ids[~known.contains(*ids.T)].unique(dim=0)
    if not len(ids):
        raise InputError(f"The run already has every fact of {table.source}.")
    placing = ids[:, [0, 2]].amax(dim=1) >= old.num_nodes
    if names:
        stages = [stage.grown(graph, ids[placing], seed) for stage in stages]
    add_facts(graph, ids[~placing])
    return stages, graph
