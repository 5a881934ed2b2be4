"""Telling true triples from false ones, by the evidence from both of their ends."""

import torch
import torch.nn.functional as F
from torch import Tensor

from kgc_pyg.evidence.examiner import Examiner, Size
from kgc_pyg.evidence.network import LEAST_STEPS, Committee, Network, fit
from kgc_pyg.evidence.roles import out_of_role

#: The shortlist that a triple is set beside.
RIVALS = Size(12, 8)
_BATCH = 256
_EPOCHS = 8
_MOST_STEPS = 800


def two_sided(examiner: Examiner, triples: Tensor) -> Tensor:
    """`[n, 2 × FEATURES]` for `[n, 3]` triples: of the tail as an answer, and then of the head."""
    head, relation, tail = triples.T
    sides = (head, relation, tail), (tail, examiner.facts.graph.inverse(relation), head)
    return torch.cat([examiner.features(side, RIVALS) for side in sides], dim=1)


def senseless(examiner: Examiner, triples: Tensor) -> Tensor:
    """Some of the triples, with one end replaced by an entity of quite another kind.

    A judge must have seen such ones too. They are so unlike the rest that those keep their odds.
    """
    graph, end = examiner.facts.graph, 2 * torch.randint(2, (len(triples), 1))
    entity = torch.randint_like(end, graph.num_nodes)
    role = torch.where(end[:, 0] == 0, triples[:, 1], graph.inverse(triples[:, 1]))
    unfit = out_of_role(graph, examiner.patterns.roles, entity.numpy(), role.numpy())
    return triples.scatter(1, end, entity)[unfit[:, 0]]


def log_odds(judge: torch.nn.Module, features: Tensor, relation: Tensor) -> Tensor:
    """`[n]`, for `[n, width]` features."""
    return judge(features[:, None], relation)[:, 0]


def fit_judge(
    features: Tensor, relation: Tensor, truth: Tensor, num_relations: int, members: int = 3
) -> Committee:
    judge = Committee.scaled_to(features, num_relations, members)
    steps = min(max(_EPOCHS * len(truth) // _BATCH, LEAST_STEPS), _MOST_STEPS)

    def loss(network: Network, index: Tensor) -> Tensor:
        odds = log_odds(network, features[index], relation[index])
        return F.binary_cross_entropy_with_logits(odds, truth[index].float())

    for network in judge:
        fit(network, loss, len(truth), _BATCH, steps, 6e-3)
    return judge
