"""The weights under which several models rank the validation split best together."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch_geometric.nn import KGEModel

from kgc_pyg.data.graph import KnowledgeGraph
from kgc_pyg.data.known import KnownTriples, both_sides
from kgc_pyg.evaluation.answer_types import AnswerTypes
from kgc_pyg.evaluation.metrics import validation_sample
from kgc_pyg.evaluation.search import top_k
from kgc_pyg.evaluation.sweep import Sweep, inference, refuse_nan
from kgc_pyg.nn.protocol import device_of

_TRIPLES = 5000
_RIVALS = 50
_SHARES = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8)
_ROUNDS = 3


def _listed_scores(sweep: Sweep, anchor: Tensor, relation: Tensor, listed: Tensor) -> Tensor:
    anchor, relation, listed = (x.to(sweep.device) for x in (anchor, relation, listed))
    return refuse_nan(sweep.scorer.listed(sweep.queries(anchor, relation), listed)).float().cpu()


def _margins(models: Sequence[KGEModel], graph: KnowledgeGraph) -> tuple[Tensor, Tensor]:
    """`[n, m, models]`: how far the models' best wrong answers lie above the right one.

    Also `[n, m]`, which of them count. Test triples are wrong answers like any other, or they
    would have a say in the weights.
    """
    head, rel, tail = graph.valid_triples[validation_sample(graph, _TRIPLES)].T
    anchor, relation, answer = both_sides((head, rel, tail), graph.num_relations)
    true = torch.cat([graph.rows("train"), graph.valid_triples])
    sweeps, found = [], []
    with inference(torch.nn.ModuleList(models)):
        for model in models:
            device = device_of(model)
            head, rel, tail = true.to(device).T
            known = KnownTriples((head, rel, tail), graph.num_nodes, graph.num_relations)
            sweeps.append(Sweep(model, types=AnswerTypes.of(graph, device)))
            best, entities = top_k(sweeps[-1], anchor, relation, _RIVALS, known)
            found.append(torch.where(best > -torch.inf, entities, answer[:, None]))
        rivals = torch.cat(found, dim=1).sort().values
        listed = torch.cat([answer[:, None], rivals], dim=1)
        stacked = torch.stack([_listed_scores(x, anchor, relation, listed) for x in sweeps], dim=-1)
    counts = (rivals != answer[:, None]) & (rivals.diff(prepend=answer[:, None]) != 0)
    return stacked[:, 1:] - stacked[:, :1], counts


def fit_weights(models: Sequence[KGEModel], graph: KnowledgeGraph) -> Tensor:
    """Starts from the best model alone, and mixes another in for as long as MRR rises."""
    margins, counts = _margins(models, graph)
    spread = margins.std(dim=1).nan_to_num().mean(dim=0).clamp(min=1e-12)
    margins = margins / spread

    def mrr(weights: Tensor) -> float:
        above = ((margins @ weights).sign() + 1) / 2  # a tie counts half
        return (1 / (1 + (above * counts).sum(dim=1))).mean().item()

    alone = torch.eye(len(models))
    best = max(alone, key=mrr)
    for member in alone.repeat(_ROUNDS, 1):
        best = max([best, *(best.lerp(member, share) for share in _SHARES)], key=mrr)
    return best / spread / (best / spread).sum()
