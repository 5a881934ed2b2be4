"""One contender of `peers.py`, in a process of its own that imports only what it needs.

No model validates itself. Each leaves its weights in a folder from time to time, with the clock
stopped, and `peers.py` measures them all with one evaluator.
"""

import contextlib
import json
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

_RANKED = 100


class TimeUp(Exception):
    pass


class Clock:
    """The processor's seconds since launch, less those spent in saving weights.

    On one thread they are an idle machine's wall time, and other jobs do not sway them.
    """

    def __init__(self, folder: Path, limit: float, trial: bool) -> None:
        self.folder, self.limit, self.trial = folder, limit, trial
        self.due, self.spacing = (limit / 2, 2.0) if trial else (10.0, 1.45)
        self.stopped = 0.0

    def tick(self, weights: Callable[[], dict[str, Any]]) -> None:
        now = time.process_time() - self.stopped
        if now >= min(self.due, self.limit):
            torch.save(weights(), self.folder / f"{now:09.2f}.pt")
            self.stopped, self.due = time.process_time() - now, self.spacing * now
        if now >= self.limit:
            raise TimeUp

    def per_query(self, ranking: Callable[[], Any], queries: int) -> float:
        """The seconds that a contender's own evaluator takes. A trial leaves it out."""
        start = time.process_time()
        if not self.trial:
            ranking()
        return (time.process_time() - start) / queries


def _complex(entities: Tensor, relations: Tensor, model: str = "complex") -> dict[str, Any]:
    """As the state of PyG's model, from real parts and then imaginary parts."""
    state = dict(zip(("node_emb.weight", "node_emb_im.weight"), entities.detach().chunk(2, dim=1)))
    re, im = relations.detach().chunk(2, dim=1)
    if model == "rotate":
        return {"model": model, "state": {**state, "rel_emb.weight": im.atan2(re)}}
    return {"model": model, "state": {**state, "rel_emb.weight": re, "rel_emb_im.weight": im}}


def ours(data: dict[str, Any], clock: Clock, model: str | None, max_minutes: float) -> float:
    """`kgc_pyg.train`, whose whole schedule ends at one point of the curve.

    With no `model` it fits evidence too, and its own validation, out of fold, is on the clock.
    """
    import kgc_pyg
    from kgc_pyg.datasets import resolve

    graph = resolve(data["name"])
    if model is not None:
        graph.valid_triples = graph.valid_triples[:0]
    run = kgc_pyg.train(graph, model, max_minutes=max_minutes, test=False, progress=False)
    state = {"model": model, "state": run.model.state_dict(), "arguments": run.record["arguments"]}
    clock.tick(lambda: state if model else {"mrr": run.metrics["valid"]["mrr"]})
    return clock.per_query(run.evaluate, 2 * len(graph.test_triples))


def plain(data: dict[str, Any], clock: Clock, rank: int, lr: float, n3: float) -> float:
    """ComplEx-N3 as Lacroix et al. train it, with bfloat16 products and a fused optimiser."""
    rows, size = data["train"], data["relations"]
    rows = torch.cat([rows, rows.flip(1) + torch.tensor([0, size, 0])])
    entities, relations = (
        (1e-3 * torch.randn(count, 2 * rank)).requires_grad_()
        for count in (data["entities"], 2 * size)
    )
    optimizer = torch.optim.Adagrad([entities, relations], lr=lr, fused=True)
    fast = any(torch.cpu.get_capabilities().get(x) for x in ("avx512_bf16", "amx_bf16"))
    dtype = torch.bfloat16 if fast else torch.float32

    def query(anchor: Tensor, relation: Tensor) -> Tensor:
        (a, b), (c, d) = anchor.chunk(2, dim=1), relation.chunk(2, dim=1)
        return torch.cat([a * c - b * d, a * d + b * c], dim=1)

    with contextlib.suppress(TimeUp):
        while True:
            # The scores stay below 32 MiB, so that their memory is reused.
            for batch in rows[torch.randperm(len(rows))].split(15_000_000 // len(entities)):
                anchor, answer = F.embedding(batch[:, ::2].T, entities)
                relation = F.embedding(batch[:, 1], relations)
                scores = query(anchor, relation).to(dtype) @ entities.to(dtype).T
                squares = torch.cat([anchor, relation, answer]).square().view(-1, 2, rank).sum(1)
                cubes = (squares * (squares + 1e-20).sqrt()).sum() / len(batch)
                optimizer.zero_grad()
                (F.cross_entropy(scores, batch[:, 2]) + n3 * cubes).backward()
                optimizer.step()
                clock.tick(lambda: _complex(entities, relations))
    return 0.0  # it has no evaluator


def pyg(
    data: dict[str, Any],
    clock: Clock,
    model: str,
    lr: float,
    batch_size: int,
    weight_decay: float,
    **arguments: Any,
) -> float:
    """The loop of PyG's own example: `loader`, `loss` and `test`."""
    from torch_geometric.nn import ComplEx, RotatE

    cls = {"complex": ComplEx, "rotate": RotatE}[model]
    net = cls(data["entities"], data["relations"], **arguments)
    optimizer = torch.optim.AdamW(net.parameters(), lr, weight_decay=weight_decay, fused=True)
    loader = net.loader(*data["train"].T.contiguous(), batch_size=batch_size, shuffle=True)
    with contextlib.suppress(TimeUp):
        while True:
            for batch in loader:
                optimizer.zero_grad()
                net.loss(*batch).backward()
                optimizer.step()
                clock.tick(lambda: {"model": model, "state": net.state_dict()})
    few = data["test"][:_RANKED].T
    return clock.per_query(lambda: net.test(*few, batch_size=20000, log=False), _RANKED)


def pykeen(
    data: dict[str, Any],
    clock: Clock,
    model: str,
    rank: int,
    lr: float,
    batch_size: int,
    **loss: Any,
) -> float:
    """ComplEx against all entities with inverse triples, or RotatE with its paper's loss."""
    from pykeen import evaluation, losses, models, regularizers, training, triples

    inverse = model == "complex"
    sizes = data["entities"], data["relations"]
    factory = triples.CoreTriplesFactory.create(data["train"], *sizes, inverse)
    common = {"triples_factory": factory, "embedding_dim": rank, "random_seed": 0}
    if inverse:
        small = lambda x: torch.nn.init.normal_(x, std=1e-3)  # noqa: E731
        net = models.ComplEx(
            **common,
            loss=losses.CrossEntropyLoss(),
            entity_initializer=small,
            relation_initializer=small,
            regularizer=regularizers.PowerSumRegularizer,
            regularizer_kwargs={"p": 3, "weight": loss["penalty"]},
        )
        optimizer = torch.optim.Adagrad(net.parameters(), lr=lr)
        loop = training.LCWATrainingLoop(model=net, triples_factory=factory, optimizer=optimizer)
    else:
        net = models.RotatE(**common, loss=losses.NSSALoss(loss["margin"], loss["temperature"]))
        loop = training.SLCWATrainingLoop(
            model=net,
            triples_factory=factory,
            optimizer=torch.optim.Adam(net.parameters(), lr=lr, fused=True),
            negative_sampler_kwargs={"num_negs_per_pos": loss["negatives"]},
        )

    def weights() -> dict[str, Any]:
        tables = net.entity_representations[0], net.relation_representations[0]
        entities, relations = (next(x.parameters()).view(-1, rank, 2).mT.flatten(1) for x in tables)
        if inverse:  # PyKEEN puts each inverse next to its relation
            relations = torch.cat([relations[0::2], relations[1::2]])
        return _complex(entities, relations, model)

    class Tick(training.callbacks.TrainingCallback):
        def post_batch(self, *_: Any, **__: Any) -> None:
            clock.tick(weights)

    with contextlib.suppress(TimeUp):
        loop.train(
            factory, num_epochs=10**6, batch_size=batch_size, callbacks=Tick(), use_tqdm=False
        )
    few = data["test"][: _RANKED * (20 if inverse else 1)]
    ranking = partial(
        evaluation.RankBasedEvaluator().evaluate,
        net,
        few,
        additional_filter_triples=[data["train"], data["valid"]],
        batch_size=256 if inverse else 4,
        use_tqdm=False,
    )
    return clock.per_query(ranking, 2 * len(few))


if __name__ == "__main__":
    job, folder = json.loads(sys.argv[1]), Path(sys.argv[2])
    torch.manual_seed(0)
    contender = {x.__name__: x for x in (ours, plain, pyg, pykeen)}[job.pop("contender")]
    clock = Clock(folder, job.pop("limit"), job.pop("trial"))
    print(contender(torch.load(folder / "data"), clock, **job))  # seconds to rank one query
