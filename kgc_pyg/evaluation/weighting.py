"""The weights under which several models rank the validation split best together."""

from collections.abc import Sequence
from contextlib import ExitStack

import torch
from torch import Tensor
from torch_geometric.nn import KGEModel

from kgc_pyg.data.graph import KnowledgeGraph
from kgc_pyg.data.known import both_sides
from kgc_pyg.evaluation.metrics import known_triples, validation_sample
from kgc_pyg.evaluation.search import top_k
from kgc_pyg.evaluation.sweep import Sweep, inference

_TRIPLES = 5000
_RIVALS = 50
_SHARES = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8)
_ROUNDS = 3


def _listed_scores(sweep: Sweep, anchor: Tensor, relation: Tensor, listed: Tensor) -> Tensor:
    """`[n, m]` scores of each query's own entities, picked out of whole products."""
    anchor, relation, listed = (x.to(sweep.device) for x in (anchor, relation, listed))
    queries, out = sweep.queries(anchor, relation), torch.zeros_like(listed, dtype=torch.float32)
    for block, entities in enumerate(sweep.blocks):
        for start in range(0, len(anchor), sweep.rows):
            rows = slice(start, start + sweep.rows)
            column = listed[rows] - entities[0]
            inside = column.clamp(0, len(entities) - 1)
            out[rows] += sweep.scores(queries, rows, block).gather(1, inside) * (column == inside)
    return out.cpu()


def _leads(models: Sequence[KGEModel], graph: KnowledgeGraph) -> tuple[Tensor, Tensor]:
    """`[n, m, models]`: how far the models' best wrong answers lie above the right one.

    Also `[n, m]`, which of them count.
    """
    head, rel, tail = graph.valid_triples[validation_sample(graph, _TRIPLES)].T
    anchor, relation, answer = both_sides((head, rel, tail), graph.num_relations)
    with ExitStack() as stack:
        for model in models:
            stack.enter_context(inference(model))
        sweeps, found = [Sweep(model) for model in models], []
        known = {
            device: known_triples(graph, "all", device) for device in {x.device for x in sweeps}
        }
        for sweep in sweeps:
            best, entities = top_k(sweep, anchor, relation, _RIVALS, known[sweep.device])
            found.append(torch.where(best > -torch.inf, entities, answer[:, None]))
        rivals = torch.cat(found, dim=1).sort().values
        listed = torch.cat([answer[:, None], rivals], dim=1)
        stacked = torch.stack([_listed_scores(x, anchor, relation, listed) for x in sweeps], dim=-1)
    counts = (rivals != answer[:, None]) & (rivals.diff(prepend=answer[:, None]) != 0)
    return stacked[:, 1:] - stacked[:, :1], counts


def fit_weights(models: Sequence[KGEModel], graph: KnowledgeGraph) -> Tensor:
    """Starts from the best model alone, and mixes another in for as long as MRR rises."""
    leads, counts = _leads(models, graph)
    spread = leads.std(dim=1).nan_to_num().mean(dim=0).clamp(min=1e-12)
    leads = leads / spread

    def mrr(weights: Tensor) -> float:
        above = ((leads @ weights).sign() + 1) / 2  # a tie counts half
        return (1 / (1 + (above * counts).sum(dim=1))).mean().item()

    alone = torch.eye(len(models))
    best = max(alone, key=mrr)
    for member in alone.repeat(_ROUNDS, 1):
        best = max([best, *(best.lerp(member, share) for share in _SHARES)], key=mrr)
    return best / spread / (best / spread).sum()
