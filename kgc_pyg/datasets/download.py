"""Fetching a file from its public address or a mirror, and checking it."""

import hashlib
import os
import shutil
import tarfile
import tempfile
from dataclasses import dataclass
from pathlib import Path

from kgc_pyg.errors import InputError

_ATTEMPTS = 2


@dataclass(frozen=True)
class Remote:
    """Attributes:
    url: The public address, of the file or of a tar archive that holds it.
    checksum: The file's SHA-256, or `git:` and its git blob id.
    """

    url: str
    checksum: str

    def matches(self, path: Path) -> bool:
        if not path.is_file():
            return False
        content = path.read_bytes()
        if self.checksum.startswith("git:"):
            blob = b"blob %d\0" % len(content) + content
            return hashlib.sha1(blob).hexdigest() == self.checksum[4:]
        return hashlib.sha256(content).hexdigest() == self.checksum


def mirrored(relative: str) -> str | None:
    """The address of a file under `KGC_PYG_MIRROR`, if that is set."""
    mirror = os.environ.get("KGC_PYG_MIRROR")
    return f"{os.path.expanduser(mirror).rstrip('/')}/{relative}" if mirror else None


def transfer(source: str, target: Path) -> None:
    """Copies a local file, or downloads one with TLS verified."""
    if source.startswith(("http://", "https://")):
        import pooch

        pooch.HTTPDownloader(timeout=30)(source, str(target), None)
    else:
        shutil.copyfile(source.removeprefix("file://"), target)


def cannot_fetch(source: str, problem: object) -> InputError:
    return InputError(
        f"Cannot fetch {source}: {problem}. With no internet, set KGC_PYG_MIRROR to a folder or "
        "URL that holds the data sets (see docs/data.md)."
    )


def fetch(remote: Remote, target: Path, dataset: str) -> Path:
    """Leaves a file with the right checksum at `target`, replacing a damaged one."""
    if remote.matches(target):
        return target
    source = mirrored(f"{dataset}/{target.name}") or remote.url
    target.parent.mkdir(parents=True, exist_ok=True)
    problem: object = None
    for _ in range(_ATTEMPTS):
        with tempfile.TemporaryDirectory(dir=target.parent) as folder:
            partial = Path(folder, "download")
            try:
                transfer(source, partial)
                if source.endswith(".tar.gz"):
                    partial.write_bytes(_member(partial, target.name))
            except (OSError, EOFError, tarfile.TarError) as error:  # requests' errors are OSErrors
                problem = error
                continue
            if remote.matches(partial):
                return partial.replace(target)
            problem = "its checksum is wrong"
    raise cannot_fetch(source, problem)


def _member(archive: Path, name: str) -> bytes:
    with tarfile.open(archive) as tar:
        for member in tar:
            if os.path.normpath(member.name) == name and (file := tar.extractfile(member)):
                return file.read()
    raise FileNotFoundError(f"the archive has no {name}")
