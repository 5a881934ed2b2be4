"""From a list of stages to a finished run."""

import hashlib
import json
import platform
from collections.abc import Sequence

import torch

from kgc_pyg.data.graph import SPLITS, KnowledgeGraph
from kgc_pyg.run.measuring import final_metrics
from kgc_pyg.run.record import Record
from kgc_pyg.run.stages import Job, Stage


def fingerprint(graph: KnowledgeGraph) -> str:
    digest = hashlib.sha256(json.dumps([graph.entity_names, graph.relation_names]).encode())
    for split in SPLITS:
        digest.update(graph.rows(split).cpu().numpy().tobytes() + b"|")
    if graph.x is not None:
        digest.update(graph.x.float().cpu().numpy().tobytes())
    return digest.hexdigest()[:16]


def hardware(device: torch.device, processes: int = 1) -> str:
    if device.type == "cuda":
        return f"{processes} × {torch.cuda.get_device_name(device)}"
    name = torch.cpu.get_capabilities().get("cpu_name") or platform.machine()
    return f"{name}, {processes * torch.get_num_threads()} thread(s)"


def describe(stages: Sequence[Stage]) -> Record:
    record: Record = {}
    for stage in stages:
        record |= stage.describe()
    title = " + ".join(stage.title for stage in stages if stage.title)
    return record | {"title": title, "stages": [stage.kind for stage in stages]}


def fit(stages: Sequence[Stage], job: Job, test: bool, distributed: bool = False) -> Record:
    """Fits each stage in turn, ranks the held-out triples, and returns the run's record."""
    seconds = 0.0
    for i, stage in enumerate(stages):
        minutes = None
        if job.max_minutes is not None:
            reserved = sum(later.reserved_minutes(job) for later in stages[i + 1 :])
            minutes = max(job.max_minutes - reserved - seconds / 60, 0.0)
        seconds += stage.fit(job, stages[:i], minutes)
    metrics = final_metrics(stages, job.graph, test, distributed)
    return job.record | describe(stages) | {"finished": True, "seconds": seconds} | metrics
