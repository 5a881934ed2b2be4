"""A folder of Parquet files, all from one model."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from kgc_pyg.errors import InputError, check_free
from kgc_pyg.run.folder.atomic import replacing

_INDEX = {
    "entities": ["name"],
    "relations": ["name"],
    "candidates": ["name"],
    "queries": ["head", "relation", "tail"],
}


def _is_export(path: Path) -> bool:
    try:
        return pq.read_schema(path).names == [*_INDEX[path.stem], "vector"]
    except OSError, pa.ArrowInvalid:
        return False


def _write(path: Path, vectors: pd.DataFrame) -> None:
    """A Parquet file with the index as its first columns, and then `vector`."""
    values = pa.array(vectors.to_numpy().ravel())
    table = pa.Table.from_pandas(vectors.index.to_frame(), preserve_index=False)
    table = table.append_column(
        "vector", pa.FixedSizeListArray.from_arrays(values, vectors.shape[1])
    )
    with replacing(path) as partial:
        pq.write_table(table, partial, use_dictionary=False, compression="none")


def write_vectors(folder: Path, frames: Mapping[str, pd.DataFrame], overwrite: bool) -> list[Path]:
    """Writes each kind of vectors, and removes the other kinds that an earlier export left."""
    paths = {kind: folder / f"{kind}.parquet" for kind in _INDEX}
    earlier = [kind for kind, path in paths.items() if _is_export(path)]
    for kind, path in paths.items():
        if kind in earlier:
            check_free(path, overwrite)
        elif kind in frames and path.exists():
            raise InputError(
                f"{path} was not written by export, so it is never replaced. Name another --out."
            )
    folder.mkdir(parents=True, exist_ok=True)
    for kind, frame in frames.items():
        _write(paths[kind], frame)
    for kind in set(earlier) - set(frames):
        paths[kind].unlink()
    return [paths[kind] for kind in frames]
