"""The progress bar, on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn, TimeRemainingColumn

from kgc_pyg.training.loop import Position


def _status(at: Position) -> str:
    last = at.history[-1] if at.history else {}
    shown = {"loss": "loss", "mrr": "validation MRR"}
    return f"step {at.step}" + "".join(f", {shown[k]} {last[k]:.3f}" for k in shown if k in last)


@contextmanager
def progress_bar(title: str, enabled: bool) -> Iterator[Callable[[Position], None]]:
    """Gives a function to call with each position. A log file gets a line for each check."""
    console = Console(stderr=True, markup=False, highlight=False, quiet=not enabled)
    columns = TextColumn(title), BarColumn(), TimeElapsedColumn(), TimeRemainingColumn()
    bar = Progress(
        *columns,
        TextColumn("{task.description}"),
        console=console,
        disable=not (enabled and console.is_terminal),
        refresh_per_second=2,
        redirect_stdout=False,
    )
    task, checks = bar.add_task("", total=1), 0

    def show(at: Position) -> None:
        nonlocal checks
        if not bar.disable:
            bar.update(task, completed=at.progress, description=_status(at))
        elif len(at.history) > checks:
            checks = len(at.history)
            console.print(f"{title}: {at.progress:4.0%}, {at.seconds:.0f} s, {_status(at)}")

    with bar:
        yield show


def step_lines(title: str, enabled: bool) -> Callable[[str], None]:
    """Gives a function that prints a line for each step of a job."""
    console = Console(stderr=True, markup=False, highlight=False, quiet=not enabled)
    return lambda step: console.print(f"{title}: {step}")
