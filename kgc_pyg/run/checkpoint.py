"""The one file from which a stopped run goes on."""

import hashlib
import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from safetensors import safe_open
from torch import Tensor

from kgc_pyg.data.graph import SPLITS, KnowledgeGraph
from kgc_pyg.errors import InputError
from kgc_pyg.run.atomic import write_tensors
from kgc_pyg.run.folder import reading
from kgc_pyg.training.loop import Position, Trainer
from kgc_pyg.training.models import setting_defaults

_JOB = ("model", "seed", "max_minutes", "data")


def fingerprint(graph: KnowledgeGraph) -> str:
    digest = hashlib.sha256(json.dumps([graph.entity_names, graph.relation_names]).encode())
    for split in SPLITS:
        digest.update(graph.rows(split).cpu().numpy().tobytes() + b"|")
    if graph.x is not None:
        digest.update(graph.x.float().cpu().numpy().tobytes())
    return digest.hexdigest()[:16]


def check_resume(out: object, resume: bool, overwrite: bool) -> None:
    if resume and (out is None or overwrite):
        raise InputError("--resume needs --out, and does not go with --overwrite.")


def check_same_job(folder: Path, saved: dict[str, Any], asked: dict[str, Any]) -> None:
    # A setting that is newer than the folder had its default there.
    later = setting_defaults(asked["model"])
    old, new = ({**{key: x[key] for key in _JOB}, **later, **x["recipe"]} for x in (saved, asked))
    changes = [f"{key} was {old.get(key)}, is {x}" for key, x in new.items() if old.get(key) != x]
    if changes:
        raise InputError(
            f"{folder} holds another job ({'; '.join(changes[:5])}). Resume with the command that "
            "started it, or start afresh with --overwrite in place of --resume."
        )


def _tensors(trainer: Trainer) -> dict[str, Tensor]:
    groups = {"model": trainer.model.state_dict(), "optimizer": trainer.optimizer.state}
    return {f"{group}.{name}": x for group, part in groups.items() for name, x in part.items()}


def save(path: Path, trainer: Trainer, job: dict[str, Any]) -> None:
    tensors, at = _tensors(trainer), trainer.position
    if not at.at_best:
        tensors |= {f"best.{name}": x for name, x in trainer.best_weights.items()}
    write_tensors(path, tensors, {"job": json.dumps(job), "position": json.dumps(asdict(at))})


def restore(path: Path, trainer: Trainer, job: dict[str, Any]) -> None:
    with reading(path), safe_open(path, "pt") as file:
        check_same_job(path.parent, json.loads(file.metadata()["job"]), job)
        trainer.position = at = Position(**json.loads(file.metadata()["position"]))
        for name, tensor in _tensors(trainer).items():
            tensor.copy_(file.get_tensor(name))
        best = "model" if at.at_best else "best"
        names = trainer.model.state_dict()
        trainer.best_weights = {name: file.get_tensor(f"{best}.{name}").clone() for name in names}
