"""Knowledge graph completion for PyTorch Geometric."""

import gc
from importlib import import_module
from typing import TYPE_CHECKING, Any

from kgc_pyg.errors import InputError

if TYPE_CHECKING:
    from kgc_pyg.data import KnowledgeGraph, inspect, read
    from kgc_pyg.evaluation import evaluate
    from kgc_pyg.run import Run, ensemble, load, train, train_seeds, tune

__all__ = [
    "InputError",
    "KnowledgeGraph",
    "Run",
    "ensemble",
    "evaluate",
    "inspect",
    "load",
    "read",
    "train",
    "train_seeds",
    "tune",
]

# torch and PyG take seconds to import, and `kgc-pyg --help` needs neither.
_DEFINED_IN = {
    "data": ("KnowledgeGraph", "inspect", "read"),
    "evaluation": ("evaluate",),
    "run": ("Run", "ensemble", "load", "train", "train_seeds", "tune"),
}
_PACKAGES = ("data", "datasets", "evaluation", "nn", "plot", "run", "training", "transforms")


def _package(name: str) -> Any:
    """With garbage collection paused, which takes a quarter off the import of torch and PyG."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        return import_module(f"kgc_pyg.{name}")
    finally:
        if collecting:
            gc.enable()


def __getattr__(name: str) -> Any:
    if name in _PACKAGES:
        return _package(name)
    for package, names in _DEFINED_IN.items():
        if name in names:
            return getattr(_package(package), name)
    raise AttributeError(f"module 'kgc_pyg' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_PACKAGES]
