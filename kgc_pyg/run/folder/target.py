"""Making sure that a folder is ours to write a run in."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout
from safetensors import SafetensorError, safe_open

from kgc_pyg.errors import InputError
from kgc_pyg.run.folder.files import CHECKPOINT, DATA_FILE, RECORD, SCRATCH_FILE

_LOCK = ".lock"


def _is_ours(path: Path, beside_data: bool) -> bool:
    """A file that cannot be read counts as a damaged one of ours if a run's data lie beside it."""
    try:
        if path.name == RECORD:
            record = json.loads(path.read_bytes())
            return isinstance(record, dict) and {"format_version", "files", "title"} <= set(record)
        with safe_open(path, "pt", backend="pread") as file:
            return {"job", "position"} <= set(file.metadata() or ())
    except OSError, ValueError, SafetensorError:
        return beside_data


def check_target(folder: Path, replace: bool, advice: str) -> None:
    """Refuses a folder that holds a run, unless that may be replaced, or that holds other files."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Name a folder for the run.")
    names = {path.name for path in folder.glob("*")} - {_LOCK}
    data = {name for name in names if DATA_FILE.fullmatch(name)}
    for name in sorted(names & {RECORD, CHECKPOINT}):
        if not _is_ours(folder / name, bool(data)):
            raise InputError(
                f"{folder / name} was not written by kgc_pyg, so it is never replaced. "
                "Name a new or empty folder for the run."
            )
    if names & {RECORD, CHECKPOINT}:
        if not replace:
            raise InputError(f"{folder} already holds a run. {advice}")
    elif not all(SCRATCH_FILE.fullmatch(name) for name in names - data):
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
