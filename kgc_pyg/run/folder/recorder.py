"""Keeping the run folder loadable and resumable while a job goes on."""

from pathlib import Path

from kgc_pyg.data.graph import KnowledgeGraph
from kgc_pyg.run.folder.checkpoint import Checkpoint, write_checkpoint
from kgc_pyg.run.folder.files import CHECKPOINT, RECORD, StageTensors, read_record, write_run
from kgc_pyg.run.record import Record


class Recorder:
    """Writes one job's checkpoints and runs to a folder that the caller has locked."""

    def __init__(self, folder: Path, graph: KnowledgeGraph, resumed: bool = False) -> None:
        self.folder, self.graph = folder, graph
        self._written: Record | None = None
        # A run that is being replaced stays until its successor has finished.
        self._replacing = (folder / RECORD).exists() and (
            not resumed or read_record(folder)["finished"]
        )

    def checkpoint(self, checkpoint: Checkpoint) -> None:
        write_checkpoint(self.folder / CHECKPOINT, checkpoint)

    def unfinished(self, record: Record, tensors: StageTensors) -> None:
        """Stores the best run so far."""
        if not self._replacing:
            self._written = write_run(self.folder, record, tensors, self.graph, self._written)

    def finish(self, record: Record, tensors: StageTensors) -> Record:
        """Stores the run, and returns its record as it was written."""
        written = write_run(self.folder, record, tensors, self.graph, self._written)
        (self.folder / CHECKPOINT).unlink(missing_ok=True)
        return written
