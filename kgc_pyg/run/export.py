"""Vectors by name, for other programs."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import torch
from torch import Tensor
from torch_geometric.nn import KGEModel

from kgc_pyg.errors import InputError
from kgc_pyg.evaluation import Sweep
from kgc_pyg.run.atomic import replacing


def embeddings(model: KGEModel, prefix: str, names: Sequence[str]) -> pd.DataFrame:
    """The tables whose names start with `prefix`, side by side, with inverse relations after."""
    tables = [
        part
        for name, table in model.named_modules()
        if name.rpartition(".")[2].startswith(prefix) and isinstance(table, torch.nn.Embedding)
        for part in table.weight.detach().cpu().split(len(names))
    ]
    return by_name(torch.cat(tables, dim=1), names)


def by_name(vectors: Tensor, names: Sequence[str]) -> pd.DataFrame:
    return pd.DataFrame(vectors.cpu().numpy(), index=pd.Index(names, name="name"), copy=False)


def require_product(sweep: Sweep) -> Sweep:
    if not sweep.form.product:
        raise InputError(
            "This model's score is no inner product, so it has no vectors for an index. "
            "TransE, ReadE with fast=false and models with no scorer of their own are such models."
        )
    return sweep


def write_vectors(path: Path, vectors: pd.DataFrame) -> None:
    """A Parquet file with the index as its first columns, and then `vector`."""
    values = pa.array(vectors.to_numpy().ravel())
    table = pa.Table.from_pandas(vectors.index.to_frame(), preserve_index=False)
    table = table.append_column(
        "vector", pa.FixedSizeListArray.from_arrays(values, vectors.shape[1])
    )
    with replacing(path) as partial:
        pq.write_table(table, partial, use_dictionary=False, compression="none")
