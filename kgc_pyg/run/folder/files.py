"""Writing and reading a run's files."""

import json
import re
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from kgc_pyg.data.graph import KnowledgeGraph
from kgc_pyg.errors import InputError
from kgc_pyg.run.folder import upgrade
from kgc_pyg.run.folder.atomic import replacing, write_tensors
from kgc_pyg.run.folder.checksums import file_checksum
from kgc_pyg.run.record import Record

FORMAT_VERSION = 2
RECORD = "run.json"
CHECKPOINT = "checkpoint.safetensors"
#: Each stage's tensors, by the first word of their file's name.
StageTensors = Mapping[str, Mapping[str, Tensor]]

_DATA = r"(weights|evidence|calibration|graph)-[0-9a-f]{8}\.safetensors|names-[0-9a-f]{8}\.json"
DATA_FILE = re.compile(_DATA)
#: What a killed writer leaves. The second kind is safetensors' own.
SCRATCH_FILE = re.compile(
    rf"({_DATA}|run\.json|checkpoint\.safetensors)(\.[0-9a-f]{{8}})?\.partial|\.tmp\w{{6}}"
)
_GRAPH_FILES = ("graph", "names")


def _write_json(path: Path, value: Any, indent: int | None = None) -> None:
    with replacing(path) as partial:
        partial.write_text(json.dumps(value, indent=indent) + "\n", encoding="utf-8")


def _is_json(value: Any) -> bool:
    try:
        json.dumps(value)
    except TypeError, ValueError:
        return False
    return True


def _write_graph(folder: Path, graph: KnowledgeGraph, tag: str) -> dict[str, str]:
    files = {"graph": f"graph-{tag}.safetensors", "names": f"names-{tag}.json"}
    values = graph.to_dict()
    write_tensors(folder / files["graph"], {k: x for k, x in values.items() if torch.is_tensor(x)})
    _write_json(folder / files["names"], {k: x for k, x in values.items() if _is_json(x)})
    return files


def write_run(
    folder: Path,
    record: Record,
    tensors: StageTensors,
    graph: KnowledgeGraph,
    earlier: Record | None = None,
) -> Record:
    """Writes data files under new names, then `run.json`, which commits them.

    Args:
        earlier: What an earlier call for the same graph returned. The graph's files are kept.

    Returns:
        The record as it was written.
    """
    tag = uuid.uuid4().hex[:8]
    if earlier is None:
        files = _write_graph(folder, graph, tag)
        checksums = {kind: file_checksum(folder / name) for kind, name in files.items()}
    else:
        files = {kind: earlier["files"][kind] for kind in _GRAPH_FILES}
        checksums = {kind: earlier["checksums"][kind] for kind in _GRAPH_FILES}
    for kind, group in tensors.items():
        files[kind] = f"{kind}-{tag}.safetensors"
        write_tensors(folder / files[kind], group)
        checksums[kind] = file_checksum(folder / files[kind])
    written: Record = {**record, "format_version": FORMAT_VERSION}
    written |= {"files": files, "checksums": checksums}
    _write_json(folder / RECORD, written, indent=1)
    for path in folder.iterdir():
        replaced = DATA_FILE.fullmatch(path.name) and path.name not in files.values()
        if replaced or SCRATCH_FILE.fullmatch(path.name):
            # Windows refuses while a reader has the file open. The next write removes it.
            with suppress(PermissionError):
                path.unlink()
    return written


@contextmanager
def reading(path: Path | str) -> Iterator[None]:
    """Turns what a damaged file raises into a message."""
    try:
        yield
    except InputError:
        raise
    except (OSError, ValueError, LookupError, TypeError, RuntimeError, SafetensorError) as error:
        raise InputError(f"{path} is damaged or incomplete: {error!r}") from None


def read_record(folder: Path) -> Record:
    if not (folder / RECORD).is_file():
        advice = " Finish it with --resume." if (folder / CHECKPOINT).exists() else ""
        raise InputError(f"{folder} holds no saved run: it has no {RECORD}.{advice}")
    with reading(folder / RECORD):
        record = json.loads((folder / RECORD).read_bytes())
        if record["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"{folder} has format version {record['format_version']}, and this kgc_pyg reads "
                f"up to {FORMAT_VERSION}. Upgrade kgc_pyg."
            )
        return upgrade.record(record) if record["format_version"] == 1 else record


def _checked_path(folder: Path, record: Record, kind: str) -> Path:
    path = folder / Path(record["files"][kind]).name
    if "checksums" in record and file_checksum(path) != record["checksums"][kind]:
        raise InputError(f"{path} is damaged: it does not match its checksum in {RECORD}.")
    return path


def _read_tensors(path: Path) -> dict[str, Tensor]:
    # Not mapped, since Windows cannot replace or delete a file while a tensor maps it.
    return load_file(path, backend="pread")


def read_graph(folder: Path, record: Record) -> KnowledgeGraph:
    with reading(folder):
        values = json.loads(_checked_path(folder, record, "names").read_bytes())
        values |= _read_tensors(_checked_path(folder, record, "graph"))
        graph = KnowledgeGraph(**values | {"num_nodes": len(values["entity_names"])})
        return upgrade.graph(graph) if record["format_version"] == 1 else graph


def read_run(folder: Path) -> tuple[Record, StageTensors, KnowledgeGraph]:
    """If a writer replaces the run meanwhile, this starts again on the new one."""
    record = read_record(folder)
    while True:
        try:
            graph = read_graph(folder, record)
            with reading(folder):
                kinds = [kind for kind in record["files"] if kind not in _GRAPH_FILES]
                tensors = {k: _read_tensors(_checked_path(folder, record, k)) for k in kinds}
            return record, tensors, graph
        except InputError:
            tried, record = record, read_record(folder)
            if record.get("files") == tried.get("files"):
                raise
