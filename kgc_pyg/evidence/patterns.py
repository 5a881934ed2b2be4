"""What is counted once, in the training facts. It names relations only, so it suits any graph."""

from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor

from kgc_pyg.evidence.adjacency import Adjacency
from kgc_pyg.evidence.roles import Roles
from kgc_pyg.evidence.rules import PathRules, mine


@dataclass
class Patterns:
    rules: PathRules
    roles: Roles

    @classmethod
    def mined(cls, graph: Adjacency, effort: float = 1.0) -> Patterns:
        return cls(mine(graph, effort), Roles.of(graph))

    def tensors(self) -> dict[str, Tensor]:
        return {
            f"{part}.{name}": torch.from_numpy(array)
            for part, arrays in vars(self).items()
            for name, array in arrays._asdict().items()
        }

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, Tensor]) -> Patterns:
        rules = PathRules(*(tensors[f"rules.{name}"].numpy() for name in PathRules._fields))
        return cls(rules, Roles(*(tensors[f"roles.{name}"].numpy() for name in Roles._fields)))
