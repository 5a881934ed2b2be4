"""Sharing mining and shortlists among the processes of `torch.distributed`.

The first process makes every choice, since some depend on its clock. The others wait for work.
"""

import io
import pickle
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

import torch.distributed as dist

from kgc_pyg.training.parallel import from_first, world

_team: ContextVar[_Team | None] = ContextVar("team", default=None)


class _Team:
    """`held` has what all processes have a copy of: `at_hand`, and the latest job's subject."""

    def __init__(self, at_hand: object) -> None:
        self.held = [at_hand, None]

    def hand_out[Result](
        self, job: Callable[..., Result], subject: object, shares: list
    ) -> list[Result]:
        message = io.BytesIO()
        pickler = pickle.Pickler(message, pickle.HIGHEST_PROTOCOL)
        places = {id(x): i for i, x in enumerate(self.held) if x is not None}
        pickler.persistent_id = lambda x: places.get(id(x))  # type: ignore[method-assign]
        pickler.dump((job, subject, shares))
        from_first(message.getvalue())
        return self._do(job, subject, shares)

    def serve(self) -> None:
        while (message := from_first(None)) is not None:
            unpickler = pickle.Unpickler(io.BytesIO(message))
            unpickler.persistent_load = self.held.__getitem__  # type: ignore[method-assign,assignment]
            self._do(*unpickler.load())

    def _do[Result](
        self, job: Callable[..., Result], subject: object, shares: list
    ) -> list[Result]:
        self.held[1], (rank, processes) = subject, world()
        results: list[Any] = [None] * processes
        dist.gather_object(job(subject, *shares[rank]), None if rank else results)
        return results


def led_by_first[Result](task: Callable[[], Result], at_hand: object) -> Result:
    """Runs `task` on the first process, with the others' help. All of them get its result.

    Args:
        at_hand: Something of which each process has its own copy, so that it is never sent.
    """
    (rank, processes), team, result = world(), _Team(at_hand), None
    if processes == 1:
        return task()
    if rank:
        team.serve()
    else:
        token = _team.set(team)
        try:
            result = task()
        finally:
            _team.reset(token)
        from_first(None)
    return from_first(result)


def in_processes[Result](job: Callable[..., Result], subject: object, *rows: Any) -> list[Result]:
    """`job(subject, *rows)`: on all rows or, under `led_by_first`, on a run for each process."""
    team, count, size = _team.get(), world()[1], len(rows[0])
    if team is None or size < count:
        return [job(subject, *rows)]
    shares = [[x[i * size // count : (i + 1) * size // count] for x in rows] for i in range(count)]
    return team.hand_out(job, subject, shares)
