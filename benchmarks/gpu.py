"""Times steps, ranking and layers on a GPU. Writes results/gpu.json.

python benchmarks/gpu.py            needs a GPU and FB15k-237
python benchmarks/gpu.py cpu        the timings alone, to try the script with no GPU
"""

import sys
from dataclasses import replace

import torch
from harness import report, seconds, step_seconds
from torch_geometric.nn import RGCNConv, RotatE
from torch_geometric.utils import to_undirected

import kgc_pyg
from kgc_pyg.datasets import FB15k237
from kgc_pyg.nn import ReadEConv
from kgc_pyg.training import Trainer, build_model, choose_recipe
from kgc_pyg.training.parallel import choose_device

device = choose_device(sys.argv[1] if len(sys.argv) > 1 else "cuda")
on_gpu, repeats = device.type == "cuda", 20 if device.type == "cuda" else 1
graph, figures = FB15k237()[0], {}

for name in ("optice", "reade", "rotate"):
    recipe = choose_recipe(name, graph)
    sizes = graph.num_nodes, graph.num_relations
    model = build_model(name, *sizes, recipe.model, recipe.reciprocal, graph.to_dict()).to(device)
    for precision in ("bfloat16", "float32"):
        chosen = replace(recipe, precision=precision)
        figures[f"{name}_step_{precision}"] = step_seconds(model, graph, chosen, repeats)
    if on_gpu and name != "reade":
        compiled = replace(recipe, compile=True)
        figures[f"{name}_step_compiled"] = step_seconds(model, graph, compiled, repeats)
    figures[f"{name}_ranking"] = seconds(lambda m=model: kgc_pyg.evaluate(m, graph), 1, int(on_gpu))
    if on_gpu:
        trainer = Trainer(model, graph, recipe)
        with trainer.stepping():
            trainer.step()
            torch.cuda.set_sync_debug_mode("error")
            try:
                trainer.step()
                figures[f"{name}_step_waits_for_device"] = False
            except RuntimeError:
                figures[f"{name}_step_waits_for_device"] = True
            torch.cuda.set_sync_debug_mode("default")

pyg = RotatE(graph.num_nodes, graph.num_relations, 500).to(device)
batch = [x[:2048].to(device) for x in graph.triples()]
figures["pyg_rotate_loss_one_negative"] = seconds(lambda: pyg.loss(*batch).backward(), repeats)
few = [x[:10] for x in batch]
figures["pyg_rotate_test_per_query"] = seconds(lambda: pyg.test(*few, 20000, log=False), 1) / 10

x = torch.randn(graph.num_nodes, 200, device=device, requires_grad=True)
edges, types = (part.to(device) for part in (graph.edge_index, graph.edge_type))
neighbours, h = to_undirected(edges), torch.randn(200, device=device)
gated, rgcn = (
    ReadEConv(200, 200, 200).to(device),
    RGCNConv(200, 200, graph.num_relations).to(device),
)
figures["reade_conv"] = seconds(lambda: gated(x, neighbours, h).sum().backward(), repeats)
figures["rgcn_conv"] = seconds(lambda: rgcn(x, edges, types).sum().backward(), 1, int(on_gpu))

q, c = torch.randn(2048, 2000, device=device), torch.randn(graph.num_nodes, 2000, device=device)
figures["bare_ranking_product"] = seconds(lambda: q @ c.T, repeats) * len(graph.test_triples) / 1024
if on_gpu:
    run = kgc_pyg.train(graph, "optice", max_minutes=0.25, device=device)
    figures["optice_mrr_in_15_seconds"] = run.metrics["test"]["mrr"]
    report("gpu", {torch.cuda.get_device_name(device): figures})
else:
    print(figures)
