"""A training step and a full ranking on FB15k-237, beside plain code, PyG and a bare product.

python benchmarks/speed.py [step] [ranking] [reade]
"""

import sys

import torch
from harness import report, seconds, step_seconds
from torch_geometric.nn import ComplEx, KGEModel, RotatE

import kgc_pyg
from kgc_pyg.data import KnowledgeGraph
from kgc_pyg.datasets import FB15k237
from kgc_pyg.evaluation import Sweep, inference
from kgc_pyg.nn import OpticE, ReadE
from kgc_pyg.nn.losses import negative_sampling_loss
from kgc_pyg.training import Recipe
from kgc_pyg.training.objective import has_fast_bfloat16

BATCH, NEGATIVES = 1024, 256


def plain_step(model: torch.nn.Module, graph: KnowledgeGraph, flat: bool) -> float:
    """`forward` on each triple's own negatives, in pieces that stay in the processor's cache."""
    optimizer = torch.optim.Adam(model.parameters(), fused=True)

    def step() -> None:
        optimizer.zero_grad(set_to_none=False)
        for rows in graph.rows()[torch.randint(graph.num_edges, (BATCH,))].split(16):
            head, rel, tail = rows.T[:, :, None]
            tails = torch.cat([tail, torch.randint(graph.num_nodes, (len(rows), NEGATIVES))], dim=1)
            triples = head, rel, tails
            if flat:  # PyG's RotatE takes indices of one dimension
                triples = tuple(x.flatten() for x in torch.broadcast_tensors(*triples))
            scores = model(*triples).view_as(tails)
            negative_sampling_loss(scores[:, 0], scores[:, 1:], margin=6).sum().backward()
        optimizer.step()

    for parameter in model.parameters():  # sparse gradients then add into these
        parameter.grad = torch.zeros_like(parameter)
    return seconds(step, repeats=2)


def whole_batch_step(model: OpticE, graph: KnowledgeGraph) -> float:
    """The same in one piece, as the formula is usually written. It needs about 12 GiB."""
    optimizer = torch.optim.Adam(model.parameters(), fused=True)

    def step() -> None:
        optimizer.zero_grad()
        head, rel, tail = graph.rows()[torch.randint(graph.num_edges, (BATCH,))].T
        rivals = model(
            head[:, None], rel[:, None], torch.randint(graph.num_nodes, (BATCH, NEGATIVES))
        )
        negative_sampling_loss(model(head, rel, tail), rivals, margin=6).mean().backward()
        optimizer.step()

    return seconds(step, repeats=2)


def step(graph: KnowledgeGraph) -> None:
    sizes = graph.num_nodes, graph.num_relations, 1000

    def ours(cls: type, repeats: int = 30, **settings: object) -> float:
        recipe = Recipe(batch_size=BATCH, negatives=NEGATIVES, **settings)
        return step_seconds(cls(*sizes), graph, recipe, repeats)

    dtype = torch.bfloat16 if has_fast_bfloat16(torch.device("cpu")) else torch.float32
    q, c, g = (
        torch.randn(*x).to(dtype) for x in ((BATCH, 4000), (NEGATIVES, 4000), (BATCH, NEGATIVES))
    )
    times = {
        "optice_shared": ours(OpticE),
        "optice_shared_sparse": ours(OpticE, sparse=True),
        "optice_shared_float32": ours(OpticE, precision="float32"),
        "optice_g1": ours(OpticE, 3, group_size=1),
        "rotate_shared": ours(RotatE),
        "bare_products": seconds(lambda: (q @ c.T, g @ c, g.T @ q), 30),
        "optice_plain": whole_batch_step(OpticE(*sizes), graph),
        "optice_plain_in_pieces": plain_step(OpticE(*sizes, sparse=True), graph, False),
        "rotate_plain_in_pieces": plain_step(RotatE(*sizes, sparse=True), graph, True),
    }
    report("speed", {"step": {**times, "speedup": times["optice_plain"] / times["optice_shared"]}})


def ranking(graph: KnowledgeGraph) -> None:
    sizes, count = (graph.num_nodes, graph.num_relations, 500), 2 * len(graph.test_triples)
    q, c = torch.randn(512, 2000), torch.randn(graph.num_nodes, 2000)
    out = torch.empty(512, graph.num_nodes)
    times = {"bare_product": seconds(lambda: torch.mm(q, c.T, out=out), 20) * count / 512}
    few = [x[:20] for x in graph.triples("test")]
    for cls in (OpticE, RotatE, ComplEx):
        model, name = cls(*sizes), cls.__name__.lower()
        times[name] = seconds(lambda m=model: kgc_pyg.evaluate(m, graph), 3, warmup=0)
        test = KGEModel.test  # through `forward`, and scaled from 20 queries
        times[f"{name}_pyg_test"] = (
            seconds(lambda m=model, f=test: f(m, *few, 20000, log=False), 1, 0) * count / 20
        )
    times["share_of_bare_product"] = times["optice"] / times["bare_product"]
    times["complex_speedup"] = times["complex_pyg_test"] / times["complex"]
    report("speed", {"ranking": times})


def reade(graph: KnowledgeGraph) -> None:
    """512 mixed queries against all entities, message passing included."""
    sizes = graph.num_nodes, graph.num_relations, 200, graph.edge_index, graph.edge_type
    model = ReadE(*sizes)
    anchor, relation, _ = graph.rows()[torch.randint(graph.num_edges, (512,))].T
    relation = relation + graph.num_relations * torch.randint(2, (512,))

    def factorised() -> torch.Tensor:
        sweep = Sweep(model)
        return sweep.scores(sweep.queries(anchor, relation), slice(None), 0)

    def layers() -> torch.Tensor:
        h, scores = model.relations(), torch.empty(512, graph.num_nodes)
        for r in relation.unique():
            z = model.encoder.convs[0](model.embed(), model.graph.entities.edge_index, h[r])
            rows = relation == r
            asked = z[anchor[rows]].sigmoid()
            scores[rows] = model.decoder(asked, h[r].expand_as(asked), z)
        return scores

    with inference(model):
        torch.testing.assert_close(factorised(), layers(), atol=1e-2, rtol=1e-2)
        times = {"fast_form": seconds(factorised, 20), "layers": seconds(layers, 3, 0)}
        model.fast = False
        times["paper_form"] = seconds(factorised, 3)
    speedup = times["layers"] / times["fast_form"]
    report("speed", {"reade": {**times, "relations": len(relation.unique()), "speedup": speedup}})


if __name__ == "__main__":
    torch.manual_seed(0)
    for name in sys.argv[1:] or ("step", "ranking", "reade"):
        {"step": step, "ranking": ranking, "reade": reade}[name](FB15k237()[0])
