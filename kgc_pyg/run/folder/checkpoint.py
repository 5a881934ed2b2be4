"""The one file from which a stopped job goes on."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch.distributed as dist
from safetensors import safe_open
from torch import Tensor

from kgc_pyg.errors import InputError
from kgc_pyg.run.folder import upgrade
from kgc_pyg.run.folder.atomic import write_tensors
from kgc_pyg.run.folder.checksums import tensors_checksum
from kgc_pyg.run.folder.files import reading
from kgc_pyg.run.record import Record


@dataclass
class Checkpoint:
    """The job that was asked for, how far it has come, and the tensors to go on with."""

    job: Record
    position: dict[str, Any]
    tensors: dict[str, Tensor]


def write_checkpoint(path: Path, checkpoint: Checkpoint) -> None:
    metadata = {"job": json.dumps(checkpoint.job), "position": json.dumps(checkpoint.position)}
    write_tensors(
        path, checkpoint.tensors, {**metadata, "checksum": tensors_checksum(checkpoint.tensors)}
    )


def read_checkpoint(path: Path) -> Checkpoint:
    # Each of several processes may need only its own rows, so those map the file.
    backend = "mmap" if dist.is_initialized() else "pread"
    with reading(path), safe_open(path, "pt", backend=backend) as file:
        metadata = file.metadata()
        job, position = json.loads(metadata["job"]), json.loads(metadata["position"])
        tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if "checksum" not in metadata:  # format version 1
            return Checkpoint(upgrade.record(job), position, tensors)
    if tensors_checksum(tensors) != metadata["checksum"]:
        raise InputError(
            f"{path} is damaged: it does not match its checksum. Start afresh with --overwrite "
            "in place of --resume."
        )
    return Checkpoint(job, position, tensors)
