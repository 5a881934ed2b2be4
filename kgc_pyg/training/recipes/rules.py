"""How a value in a packaged recipe follows the graph. docs/architecture.md shows the notation."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from kgc_pyg.datasets import DATASETS
from kgc_pyg.errors import check_choice


class Kind(NamedTuple):
    """Whether a graph is of some kind, and how far from 0 to 1."""

    holds: bool
    share: float


@dataclass(frozen=True)
class GraphSize:
    """All that a packaged recipe knows of a job. `dataset` is empty but for a benchmark.

    `core_minutes` is a time limit times the number of threads, and `evidence` says whether that
    stage follows.
    """

    entities: int
    triples: int
    dataset: str = ""
    core_minutes: float = math.inf
    evidence: bool = False

    def kinds(self) -> dict[str, Kind]:
        """Where a graph is of two kinds, the later one's value wins."""
        entities, density = self.entities, self.triples / self.entities
        return {
            # Evidence makes up for most of what a longer training would add.
            "reranked": Kind(self.evidence, self.evidence),
            # With few triples for each entity, a row is seldom used and must move far when it is.
            "thin": Kind(density < 6, _ramp(density, 7.2, 5)),
            # With fewer still, there is little to generalise from, and much decay pays.
            "very-thin": Kind(density < 3, _ramp(density, 4, 2.5)),
            # With many, a large share of a query's candidates are true answers too.
            "very-dense": Kind(density >= 24, _ramp(density, 20, 28)),
            # Whole tables cost too much to touch in each step.
            "large": Kind(entities >= 100_000, _ramp(entities, 50_000, 100_000)),
            # In a short time, many steps of a narrow model gain more than a few of a wide one.
            "brief": Kind(self.core_minutes < 4.5, _ramp(min(self.core_minutes, 10), 10, 2)),
            "medium": Kind(entities < 25_000, _ramp(entities, 35_000, 15_000)),
            "small": Kind(entities < 5_000, _ramp(entities, 10_000, 2_500)),
        }


def _ramp(x: float, at_zero: float, at_one: float) -> float:
    return min(max(math.log(max(x, 1e-9) / at_zero) / math.log(at_one / at_zero), 0), 1)


# Each takes its number, the graph, and the values above it in the table.
_RULES: dict[str, Callable[[Any, GraphSize, Mapping[str, Any]], Any]] = {
    "epochs": lambda x, size, above: int(x * size.triples / above["batch_size"]),
    "triples_divided_by": lambda x, size, _: size.triples // x,
    "entities_divided_by": lambda x, size, _: size.entities // x,
    "table_mib": lambda x, size, _: x * 2**20 // (4 * size.entities) // 8 * 8,
    "over_root_of_entities": lambda x, size, _: _rounded(x / math.sqrt(size.entities)),
}


def follow(table: Mapping[str, Any], size: GraphSize) -> dict[str, Any]:
    """The values that a table of a recipe file has for a graph."""
    values = dict[str, Any]()
    for key, entry in table.items():
        values[key] = _value(entry, size, values)
    return values


def _value(entry: Any, size: GraphSize, above: Mapping[str, Any]) -> Any:
    if not isinstance(entry, dict):
        return entry
    kinds = size.kinds()
    allowed = ["usual", *kinds] if "usual" in entry else [*_RULES, "least", "most"]
    for key in entry:
        check_choice("key in a recipe's value", key, [*allowed, *DATASETS])
    parts = {key: _value(part, size, above) for key, part in entry.items()}
    if size.dataset in parts:
        return parts[size.dataset]
    if "usual" in parts:
        value = parts["usual"]
        for name, kind in kinds.items():
            value = _between(value, parts.get(name, value), kind)
        return value
    (rule,) = entry.keys() & _RULES.keys()
    value = _RULES[rule](parts[rule], size, above)
    return min(max(value, parts.get("least", value)), parts.get("most", math.inf))


def _between(first: Any, second: Any, kind: Kind) -> Any:
    """A number moves gradually to its value for a kind of graph, and anything else switches."""
    whole, share = type(first) is int, kind.share
    # A whole number of 0 means "all" or "off", so it has no neighbours.
    movable = type(first) is float or (whole and first and second)
    if not movable or share in (0, 1) or first == second:
        return second if kind.holds else first
    if not (first and second):
        return _rounded(first + share * (second - first))
    value = first * (second / first) ** share
    if not whole:
        return _rounded(value)
    return 4 * round(value / 4) if value >= 64 else round(value)  # widths that vectorise well


def _rounded(value: float) -> float:
    return float(f"{value:.3g}")
