"""A figure that needs no screen, and labels that stay text."""

from typing import Any

from kgc_pyg.errors import InputError

_LONGEST = 44


def canvas(columns: int = 1, size: tuple[float, float] = (5.5, 4)) -> tuple[Any, Any]:
    try:
        from matplotlib.figure import Figure
    except ImportError:
        raise InputError("Figures need matplotlib: pip install matplotlib") from None
    figure = Figure(figsize=size, dpi=130, layout="constrained")
    return figure, figure.subplots(1, columns)


def label(name: str) -> str:
    """The end of a long name, which is what tells paths apart. A dollar sign starts no formula."""
    name = "".join(char if char.isprintable() else " " for char in name)
    return (name if len(name) <= _LONGEST else f"…{name[1 - _LONGEST :]}").replace("$", r"\$")


def legend(figure: Any, handles: list[Any], names: list[str]) -> None:
    # Given in full, since matplotlib skips an artist's own label if it starts with an underscore.
    box = figure.legend(handles, ["x"] * len(names), loc="outside lower center", frameon=False)
    for text, name in zip(box.get_texts(), names):
        text.set_text(label(name))
