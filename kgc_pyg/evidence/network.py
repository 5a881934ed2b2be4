"""The small network that weighs the evidence, and the loop that fits it."""

import copy
import math
import time
from collections.abc import Callable, Iterator, Mapping

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn import Embedding, Linear
from torch.optim import Optimizer

from kgc_pyg.evidence.muon import Muon
from kgc_pyg.training.objective import has_fast_bfloat16

LEAST_STEPS = 100
_HIDDEN = 64
_REACH = 8  # spreads from the mean, within which all of a feature's sample lies
_MUON_RATE = 2.5  # times that of AdamW
_ROWS = 12_288  # candidates that are scored at once, which stay in the cache


class Network(torch.nn.Module):
    """Two layers beside a linear term, each with a part of its own for every directed relation.

    Shapes:
        features: `[b, n, width]`, with `[b]` relations. The result is `[b, n]`.
    """

    mean: Tensor
    spread: Tensor

    def __init__(self, width: int, num_directed: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("spread", torch.ones(width))
        self.first, self.second = Linear(width, _HIDDEN), Linear(_HIDDEN, _HIDDEN)
        self.last, self.direct = Linear(_HIDDEN, 1), Linear(width, 1, bias=False)
        self.of_relation = Embedding(num_directed, 2 * _HIDDEN + width)
        torch.nn.init.zeros_(self.direct.weight)
        torch.nn.init.zeros_(self.of_relation.weight)

    def standardise(self, features: Tensor, columns: list[int] | slice = slice(None)) -> None:
        """Takes the scale of some columns from a `[n, width]` sample."""
        sample = features[:, columns].float()
        self.mean[columns] = mean = sample.mean(dim=0)
        deviation = sample.std(dim=0).nan_to_num()
        # A feature that is nearly always 0 deviates little, and would sway the rare case at random.
        spread = (deviation + 0.05).maximum((sample - mean).abs().amax(dim=0) / _REACH)
        # What never varied has no weight learnt for it, so it must stay out.
        self.spread[columns] = torch.where(deviation > 0, spread, torch.inf)

    @torch.no_grad()
    def admit(self, features: Tensor, columns: list[int]) -> None:
        """Lets in columns that stayed out so far, at first with no effect."""
        self.standardise(features, columns)
        self.first.weight[:, columns] = 0

    def forward(self, features: Tensor, relation: Tensor) -> Tensor:
        x = features.float().sub_(self.mean).div_(self.spread)
        if torch.is_autocast_enabled("cpu"):
            x = x.bfloat16()
        shift, last, direct = self.of_relation(relation).tensor_split([_HIDDEN, 2 * _HIDDEN], dim=1)
        hidden = F.silu(self.second(F.silu(self.first(x) + shift[:, None].to(x.dtype))))
        last, direct = self.last.weight + 0.3 * last, self.direct.weight + 0.1 * direct
        out = last[:, None] @ hidden.mT + direct[:, None] @ x.mT
        return out[:, 0].float() + self.last.bias


class Committee(torch.nn.ModuleList):
    """The mean of several networks, which varies less with the seed than one does."""

    __iter__: Callable[..., Iterator[Network]]

    @classmethod
    def scaled_to(cls, features: Tensor, num_directed: int, members: int) -> Committee:
        """New networks, which take their scale from a `[n, width]` sample."""
        first, *others = (Network(features.size(1), num_directed) for _ in range(members))
        first.standardise(features)
        for network in others:
            network.mean.copy_(first.mean)
            network.spread.copy_(first.spread)
        return cls([first, *others])

    def forward(self, features: Tensor, relation: Tensor) -> Tensor:
        size = max(_ROWS // features.size(1), 1)
        parts = zip(features.split(size), relation.split(size))
        return torch.cat([torch.stack([x(*part) for x in self]).mean(dim=0) for part in parts])

    def renumbered(self, old: Tensor) -> Committee:
        """For other directed relations. `old` has each one's earlier id, or -1 for a new one."""
        committee = copy.deepcopy(self)
        for network in committee:
            rows = network.of_relation.weight.detach()[old] * (old >= 0)[:, None]
            network.of_relation = Embedding.from_pretrained(rows, freeze=False)
        return committee

    @classmethod
    def restored(cls, tensors: Mapping[str, Tensor], prefix: str) -> Committee:
        committee = cls()
        while (table := tensors.get(f"{prefix}{len(committee)}.of_relation.weight")) is not None:
            with torch.random.fork_rng([]):
                committee.append(Network(table.size(1) - 2 * _HIDDEN, len(table)))
        committee.load_state_dict({key: tensors[prefix + key] for key in committee.state_dict()})
        return committee


def fit(
    network: Network,
    loss: Callable[[Network, Tensor], Tensor],
    size: int,
    batch: int,
    steps: int,
    lr: float,
    seconds: float = math.inf,
    muon: bool = False,
) -> None:
    """Minimises `loss`, of the network and the positions of a batch among `size` examples.

    Where `steps` would outlast `seconds`, the rate runs its course in fewer, down to `LEAST_STEPS`.
    With `muon`, that optimiser takes the two layers' matrices, which then need fewer steps.
    """
    start = time.perf_counter()
    matrices = {network.first.weight, network.second.weight} if muon else set()
    others = [x for x in network.parameters() if x not in matrices]
    optimizers: list[Optimizer] = [torch.optim.AdamW(others, lr, weight_decay=0.1, fused=True)]
    if muon:
        optimizers.append(Muon(matrices, _MUON_RATE * lr))
    order = torch.cat([torch.randperm(size) for _ in range(steps * batch // size + 1)])
    mixed = has_fast_bfloat16(torch.device("cpu"))
    with torch.enable_grad():
        for step, index in zip(range(steps), order.split(batch)):
            timed = min((time.perf_counter() - start) / max(seconds, 1e-9), step / LEAST_STEPS)
            if (done := max(step / steps, timed)) >= 1:
                break
            # Inside another autocast, cached weights would outlive the step.
            with torch.autocast("cpu", torch.bfloat16, enabled=mixed, cache_enabled=False):
                value = loss(network, index)
            value.backward()
            share = min(10 * (done + 1 / steps), 1 - done)
            for optimizer in optimizers:
                optimizer.param_groups[0]["lr"] = share * optimizer.defaults["lr"]
                optimizer.step()
                optimizer.zero_grad()
