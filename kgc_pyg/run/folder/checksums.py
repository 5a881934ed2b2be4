"""Checksums, which notice damage. They are no defence against a deliberate change."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

import torch
import xxhash
from torch import Tensor


def file_checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_64).hexdigest()  # type: ignore[arg-type]


def tensors_checksum(tensors: Mapping[str, Tensor]) -> str:
    digest = xxhash.xxh3_64()
    for name in sorted(tensors):
        values = tensors[name].detach().cpu().contiguous().view(-1)
        if len(values):
            digest.update(values.view(torch.uint8).numpy().data)
    return digest.hexdigest()
