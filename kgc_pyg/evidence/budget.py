"""How much of a time limit the evidence takes, and how much work it does in that time."""

import math
import time
from dataclasses import dataclass, field

import torch

from kgc_pyg.data.graph import KnowledgeGraph
from kgc_pyg.training.parallel import world

_FULL_EFFORT_SECONDS, _USUAL_FACTS = 140, 100_000  # of one core, from that size up
_LEAST_EFFORT, _AMPLE_EFFORT = 0.05, 0.5
_SHARE = 0.5  # of a time limit, at most
_SLACK = 2  # a model gains less from more time than late evidence loses
_HURRIED = 0.8  # the share of its usual time that an effort takes when time is not ample


def _seconds_wanted(graph: KnowledgeGraph) -> float:
    """About how long fitting takes at full effort."""
    size = graph.num_edges / _USUAL_FACTS
    threads = torch.get_num_threads() * world()[1]
    return _FULL_EFFORT_SECONDS * min(0.15 + size, max(size / 20, 1)) / threads


def seconds_reserved(graph: KnowledgeGraph, limit: float) -> float:
    """The evidence's part of a whole run's `limit`, in seconds."""
    seconds, wanted = _SHARE * limit, _seconds_wanted(graph)
    if seconds < _AMPLE_EFFORT * wanted:
        return _HURRIED * seconds
    return min(seconds, _SLACK * wanted)


@dataclass
class Budget:
    """Turns a time limit into sizes, and into deadlines in case the machine is slow.

    Attributes:
        effort: Scales the work, up to 1.
        ample: If not, there is no practice, a new ranker learns from a sample of each shortlist,
            and probabilities wait for their first use.
    """

    effort: float = 1.0
    ample: bool = True
    start: float = field(default_factory=time.perf_counter)
    seconds: float = math.inf

    @classmethod
    def of(cls, graph: KnowledgeGraph, seconds: float | None) -> Budget:
        if seconds is None:
            return cls()
        effort = seconds / _seconds_wanted(graph)
        if effort >= _AMPLE_EFFORT:
            return cls(min(effort, 1.0), seconds=seconds)
        effort = min(max(effort / _HURRIED, _LEAST_EFFORT), _AMPLE_EFFORT)
        return cls(effort, ample=False, seconds=seconds)

    def deadline(self, share: float) -> float:
        return self.start + share * self.seconds

    def before(self, share: float) -> bool:
        """Whether less than that share of the time has passed."""
        return time.perf_counter() < self.deadline(share)
