"""Between a graph's ids and rows of names."""

from functools import cached_property

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from kgc_pyg.data.graph import KnowledgeGraph
from kgc_pyg.data.names import Names
from kgc_pyg.data.readers.columns import ROLES
from kgc_pyg.data.readers.table import EMPTY, Table
from kgc_pyg.errors import InputError

MISSING = -1


class Vocabulary:
    """The names of one graph. Other files are mapped with it, and never numbered afresh."""

    def __init__(self, graph: KnowledgeGraph) -> None:
        self.labels = getattr(graph, "entity_labels", None)
        self.entities = Names("entity", graph.entity_names, self.labels)
        self.relations = Names("relation", graph.relation_names)

    def triples(self, table: Table, placeholder: str | None = None) -> Tensor:
        """`[n, 3]` ids. An empty cell is `MISSING`, and so is a `placeholder` that is no name."""
        ids = np.empty(table.codes.shape, dtype=np.int64)
        for column, names in enumerate((self.entities, self.relations, self.entities)):
            place, codes = pd.factorize(table.codes[:, column])
            found = []
            for code, word in zip(codes, table.words[codes]):
                try:
                    blank = code == EMPTY or (word == placeholder and word not in names)
                    found.append(MISSING if blank else names.id(word))
                except InputError as error:
                    row = int((table.codes[:, column] == code).argmax())
                    raise InputError(f"{table.where(row)}: {error}") from None
            ids[:, column] = np.array(found, dtype=np.int64)[place]
        return torch.from_numpy(ids)

    @cached_property
    def _texts(self) -> list[np.ndarray]:
        lists = self.entities.names, self.relations.names, self.labels or self.entities.names
        return [np.array(names, dtype=object) for names in lists]

    def frame(self, triples: Tensor, labels: bool = False) -> pd.DataFrame:
        """Rows of `head`, `relation` and `tail`, and with `labels` the two entities' labels."""
        entities, relations, shown = self._texts
        head, relation, tail = triples.numpy().T
        columns = dict(zip(ROLES, (entities[head], relations[relation], entities[tail])))
        if labels:
            columns |= {"head_label": shown[head], "tail_label": shown[tail]}
        return pd.DataFrame(columns)
