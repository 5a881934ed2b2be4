"""Metrics as tables, with their yardsticks beside them."""

from collections.abc import Mapping
from typing import Any

from kgc_pyg.cli.output import print_groups, table
lazy from kgc_pyg.run.record import Record

_YARDSTICKS = {"without_evidence": "without evidence", "baseline": "guess by frequency"}
_MRRS = {"head": "head", "tail": "tail", "without_evidence": "model alone", "baseline": "guess"}


def with_yardsticks(record: Record) -> dict[str, dict[str, Any]]:
    """Each split's recorded metrics, in the form that `evaluate` gives."""
    values: Mapping[str, Any] = record
    return {
        split: {**metrics, **{key: values[key][split] for key in _YARDSTICKS if key in values}}
        for split, metrics in record["metrics"].items()
    }


def print_splits(results: Mapping[str, Mapping[str, Any]]) -> None:
    """A row for each split, and beneath it one for each yardstick."""
    if not results:
        return
    columns = [key for key, x in next(iter(results.values())).items() if not isinstance(x, dict)]
    rows = []
    for split, result in results.items():
        rows.append([split, *(result[key] for key in columns)])
        for key, name in _YARDSTICKS.items():
            if key in result:
                rows.append([f"  {name}", *(result[key].get(column, "") for column in columns)])
    print(table(["split", *columns], rows), end="")


def print_by(by: str, result: Mapping[str, Any]) -> None:
    """A row for each relation or category, with the MRR of each side and each yardstick."""
    groups = {}
    for name, group in result[f"by_{by}"].items():
        groups[name] = {key: x for key, x in group.items() if not isinstance(x, dict)}
        groups[name] |= {f"{text} mrr": group[x]["mrr"] for x, text in _MRRS.items() if x in group}
    print()
    print_groups(by, groups)
