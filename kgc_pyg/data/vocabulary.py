"""Between a graph's ids and rows of names."""

from functools import cached_property

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from kgc_pyg.data.graph import KnowledgeGraph
from kgc_pyg.data.names import Names, also_unknown
from kgc_pyg.data.readers.columns import ROLES
from kgc_pyg.data.readers.table import EMPTY, Table
from kgc_pyg.errors import InputError

MISSING = -1
UNKNOWN = -2


class Vocabulary:
    """The names of one graph. Other files are mapped with it, and never numbered afresh."""

    def __init__(self, graph: KnowledgeGraph) -> None:
        self.labels = getattr(graph, "entity_labels", None)
        self.entities = Names("entity", graph.entity_names, self.labels)
        self.relations = Names("relation", graph.relation_names)

    def triples(
        self, table: Table, placeholder: str | None = None, advice: str | None = ""
    ) -> Tensor:
        """`[n, 3]` ids. An empty cell is `MISSING`, and so is a `placeholder` that is no name.

        Args:
            advice: What to say after listing all unknown names. With `None`, they are no error
                and become `UNKNOWN`.
        """
        kinds = self.entities, self.relations, self.entities
        ids = np.empty(table.codes.shape, dtype=np.int64)
        for column, names in enumerate(kinds):
            position, codes = pd.factorize(table.codes[:, column])
            found = []
            for code, word in zip(codes, table.words[codes]):
                if code == EMPTY or (word == placeholder and word not in names):
                    found.append(MISSING)
                    continue
                try:
                    found.append(names.id(word) if names.knows(word) else UNKNOWN)
                except InputError as error:  # a label that several entities have
                    row = int((table.codes[:, column] == code).argmax())
                    raise InputError(f"{table.where(row)}: {error}") from None
            ids[:, column] = np.array(found, dtype=np.int64)[position]

        rows, columns = (ids == UNKNOWN).nonzero()
        if len(rows) and advice is not None:
            first, *others = table.words[pd.unique(table.codes[rows, columns])]
            cause = f"{kinds[columns[0]].unknown(first)}{also_unknown(others)}"
            raise InputError(f"{table.where(int(rows[0]))}: {cause} {advice}".rstrip())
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
