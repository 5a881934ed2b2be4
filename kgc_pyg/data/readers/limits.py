"""The limits of reading, checked on what a file unpacks to before any of it is kept."""

import lzma
import tarfile
import zipfile
import zlib
from pathlib import Path

import psutil
from pandas.io.common import get_handle

from kgc_pyg.errors import InputError

DAMAGED = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError)
MAX_NAME = 131_072
MAX_LINE = 2**23
_MEMORY_PER_BYTE = 4
_MEMORY_PER_ROW = 200
_MAX_RATIO = 100  # real tables shrink to a tenth or so
_ANY_RATIO = 2**27


def check_size(path: Path, size: int, rows: int = 0) -> None:
    """Refuses a file that unpacks to `size` bytes or to `rows` rows, if that is too much."""
    memory = psutil.virtual_memory().total
    machine = f"this machine's {memory / 2**30:.1f} GiB of memory"
    if size * _MEMORY_PER_BYTE > memory:
        raise InputError(
            f"{path} holds {size / 2**30:.1f} GiB or more, and the limit is a quarter of {machine}."
        )
    if rows * _MEMORY_PER_ROW > memory:
        raise InputError(
            f"{path} has {rows:,} rows or more, and the limit is {memory // _MEMORY_PER_ROW:,} "
            f"with {machine}."
        )
    if path.is_file() and size > max(_ANY_RATIO, _MAX_RATIO * path.stat().st_size):
        raise InputError(
            f"{path} unpacks to more than the limit of {_MAX_RATIO} times its size. If it is "
            "meant to, save it uncompressed."
        )


def check_text(path: Path, by_line: bool = True) -> None:
    """Unpacks a text file once, keeping nothing, to check its size and the length of its lines."""
    size = rows = 0
    with get_handle(path, "rb", compression="infer", is_text=False) as handles:
        while block := handles.handle.read(MAX_LINE):
            ends = block.count(b"\n") or block.count(b"\r")
            if by_line and not ends and len(block) == MAX_LINE:
                raise InputError(
                    f"{path}, line {rows + 1} is longer than the limit of {MAX_LINE:,} bytes."
                )
            size, rows = size + len(block), rows + ends
            check_size(path, size, rows)


def check_width(source: str, rows: int, width: int, filled: int) -> None:
    """Refuses a table that a few long rows would make huge and almost empty."""
    if rows * width > max(2**26, 32 * filled):
        raise InputError(
            f"{source} has a cell in column {width:,}, though most rows end long before. That is "
            "past the limit of 32 empty cells to each filled one. Remove the stray cells."
        )
