"""The run folder's format, which docs/runs.md describes."""

import json
import re
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock, Timeout
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from kgc_pyg.data.graph import KnowledgeGraph
from kgc_pyg.errors import InputError
from kgc_pyg.run.atomic import replacing, write_tensors

FORMAT_VERSION = 1
RECORD = "run.json"
CHECKPOINT = "checkpoint.safetensors"
_LOCK = ".lock"
_DATA_FILE = re.compile(r"(weights|graph|names)-[0-9a-f]{8}\.(safetensors|json)(\.partial)?")
_SCRATCH = re.compile(r"(run\.json|checkpoint\.safetensors)\.partial|\.tmp\w{6}")


def check_target(folder: Path, replace: bool, advice: str) -> None:
    """Refuses a folder that holds a run, unless that may be replaced, or that holds other files."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Name a folder for the run.")
    names = {path.name for path in folder.glob("*")} - {_LOCK}
    if names & {RECORD, CHECKPOINT}:
        if not replace:
            raise InputError(f"{folder} already holds a run. {advice}")
    elif not all(_DATA_FILE.fullmatch(name) or _SCRATCH.fullmatch(name) for name in names):
        raise InputError(f"{folder} holds other files. Name a new or empty folder for the run.")


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Makes the folder, and keeps other writers out. The system frees a killed process's lock."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / _LOCK).acquire(timeout=0)
    except Timeout:
        raise InputError(f"Another process is writing to {folder}.") from None
    with lock:
        yield


def write_record(folder: Path, record: Mapping[str, Any]) -> None:
    with replacing(folder / RECORD) as partial:
        partial.write_text(json.dumps(record, indent=1) + "\n", encoding="utf-8")


def write_run(
    folder: Path,
    record: Mapping[str, Any],
    weights: Mapping[str, Tensor],
    graph: KnowledgeGraph,
    files: Mapping[str, str] | None = None,
) -> dict[str, str]:
    """Writes data files under new names, then `run.json`, which commits them, and returns them.

    `files` may name the graph's files from an earlier call, which are then kept.
    """
    tag = uuid.uuid4().hex[:8]
    if files is None:
        files = {"graph": f"graph-{tag}.safetensors", "names": f"names-{tag}.json"}
        values = graph.to_dict()
        write_tensors(
            folder / files["graph"], {k: x for k, x in values.items() if torch.is_tensor(x)}
        )
        keys = "entity_names", "relation_names", "entity_labels", "left_out", "dataset"
        with replacing(folder / files["names"]) as partial:
            partial.write_text(json.dumps({k: values[k] for k in keys if k in values}), "utf-8")
    files = {**files, "weights": f"weights-{tag}.safetensors"}
    write_tensors(folder / files["weights"], weights)
    write_record(folder, {"format_version": FORMAT_VERSION, **record, "files": files})
    for path in folder.iterdir():
        stale = _DATA_FILE.fullmatch(path.name) and path.name not in files.values()
        if stale or _SCRATCH.fullmatch(path.name):
            path.unlink()
    return files


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turns what a damaged file raises into a message."""
    try:
        yield
    except InputError:
        raise
    except (OSError, ValueError, LookupError, TypeError, RuntimeError, SafetensorError) as error:
        raise InputError(f"{path} is damaged or incomplete: {error!r}") from None


def read_record(folder: Path) -> dict[str, Any]:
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
    return record


def read_run(folder: Path) -> tuple[dict[str, Any], dict[str, Tensor], KnowledgeGraph]:
    record = read_record(folder)
    with reading(folder):
        paths = {kind: folder / Path(name).name for kind, name in record["files"].items()}
        names = json.loads(paths["names"].read_bytes())
        tensors = load_file(paths["graph"])
        graph = KnowledgeGraph(**tensors, **names, num_nodes=len(names["entity_names"]))
        return record, load_file(paths["weights"]), graph
