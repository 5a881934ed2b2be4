"""The run folder, whose format docs/runs.md describes."""

from kgc_pyg.run.folder.files import (
    CHECKPOINT,
    RECORD,
    read_graph,
    read_record,
    read_run,
    reading,
    write_run,
)
from kgc_pyg.run.folder.target import check_target, locked

__all__ = [
    "CHECKPOINT",
    "RECORD",
    "check_target",
    "locked",
    "read_graph",
    "read_record",
    "read_run",
    "reading",
    "write_run",
]
