"""Knowledge graph completion for PyTorch Geometric."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from kgc_pyg.errors import InputError

if TYPE_CHECKING:
    from kgc_pyg.data import KnowledgeGraph, inspect, read
    from kgc_pyg.evaluation import evaluate
    from kgc_pyg.run import Run, load, train

__all__ = ["InputError", "KnowledgeGraph", "Run", "evaluate", "inspect", "load", "read", "train"]

# torch and PyG take seconds to import, and `kgc-pyg --help` needs neither.
_HOMES = {
    "data": ("KnowledgeGraph", "inspect", "read"),
    "evaluation": ("evaluate",),
    "run": ("Run", "load", "train"),
}
_PACKAGES = ("data", "datasets", "evaluation", "nn", "plot", "run", "training", "transforms")


def __getattr__(name: str) -> Any:
    if name in _PACKAGES:
        return import_module(f"kgc_pyg.{name}")
    for package, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"kgc_pyg.{package}"), name)
    raise AttributeError(f"module 'kgc_pyg' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_PACKAGES]
