"""The contents of `run.json`."""

from typing import Any, TypedDict

#: From `valid` and `test` to that split's metrics.
MetricsBySplit = dict[str, dict[str, Any]]


class Record(TypedDict, total=False):
    """A plain dictionary, whose keys the type checker knows. Each stage adds its own."""

    # The job
    title: str
    stages: list[str]  # the kind of each stage, first to last
    seed: int
    max_minutes: float | None
    data: str  # the graph's fingerprint
    trained_facts: int  # the graph's first training triples. `add` puts its own after them
    hardware: str
    started_in_format: int  # for a job that an earlier release began
    start_from: str | None  # for a warm start, the fingerprint of the earlier run's graph
    warm_start: dict[str, Any]  # what changed since that run, and the `full_recipe`

    # How it ended
    finished: bool
    seconds: float
    metrics: MetricsBySplit
    baseline: MetricsBySplit  # of a guess by frequency
    without_evidence: MetricsBySplit  # of the first stage alone, where there are more

    # The embedding stage. An ensemble has `model` and `history` too.
    model: str
    arguments: dict[str, Any]
    reciprocal: bool
    recipe: dict[str, Any]
    recipe_origins: dict[str, str]  # the layer that gave each setting
    start_step: int
    steps: int
    best_step: int
    history: list[dict[str, Any]]

    # The ensemble stage
    members: list[Record]

    # The evidence stage
    evidence: dict[str, Any]

    # Later changes
    calibration: dict[str, Any]
    added_entities: list[str]

    # The folder
    format_version: int
    files: dict[str, str]
    checksums: dict[str, str]


def unfinished(record: Record) -> str | None:
    """What to tell the user about a run, or a member of it, whose training did not end."""
    if not record.get("finished", True):
        planned = "" if record["max_minutes"] else f" of {record['recipe']['steps']:,}"
        return f"is unfinished: its weights are those of step {record['steps']:,}{planned}"
    for member in record.get("members", []):
        if note := unfinished(member):
            return f"has a member, {member['title']}, that {note}"
    return None
