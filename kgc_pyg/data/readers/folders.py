"""Finding the splits in a folder."""

import re
from pathlib import Path

from kgc_pyg.data.readers.files import KINDS, stem_and_suffix
from kgc_pyg.data.readers.numbered import NAME_FILES
from kgc_pyg.errors import InputError

_WORDS = {
    "train": ("train", "training"),
    "valid": ("valid", "validation", "val", "dev", "eval"),
    "test": ("test", "testing", "holdout", "heldout"),
}
_NOT_FACTS = {"neg", "negative", "negatives", "false", "label", "labels", "log"}
_NOT_DATA = (".py", ".sh", ".ipynb", ".md", ".log", ".yaml", ".yml", ".toml", ".png", ".pdf")


def split_files(folder: Path) -> tuple[dict[str, Path], list[str]]:
    """The train file of a folder, any valid and test files, and the names of the others."""
    files = [path for path in sorted(folder.iterdir()) if not path.name.startswith((".", "~$"))]
    fits: dict[str, dict[Path, tuple[bool, int]]] = {split: {} for split in _WORDS}
    for path in files:
        stem, suffix = stem_and_suffix(path)
        words = set(re.findall(r"[a-z]+", re.sub("(set|data|triples)", " ", stem)))
        if suffix in _NOT_DATA or words & _NOT_FACTS:
            continue
        kind = next((i for i, kind in enumerate(KINDS) if suffix in kind), len(KINDS))
        for split, names in _WORDS.items():
            if words & set(names):
                fits[split][path] = stem not in names, kind

    found: dict[str, Path] = {}
    for split, fit in fits.items():
        paths = [path for path in fit if fit[path] == min(fit.values())]
        if len(paths) > 1 or any(path in found.values() for path in paths):
            listed = " and ".join(path.name for path in paths)
            raise InputError(
                f"{folder}: cannot tell the {split} file from {listed}. Name just one file "
                f"{split}{paths[0].suffix}."
            )
        if paths:
            found[split] = paths[0]
    if "train" not in found:
        raise InputError(f"{folder} has no train file, such as train.txt or train.csv.")
    others = [path.name for path in files if path not in found.values()]
    return found, [name for name in others if name not in NAME_FILES]


def is_folder_of_splits(path: Path) -> bool:
    return path.is_dir() and path.suffix != ".parquet"
