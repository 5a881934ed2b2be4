"""Small graphs and models that several test files use."""

import torch
from torch_geometric.nn import KGEModel

from kgc_pyg.data import KnowledgeGraph
from kgc_pyg.training import MODELS, build_model

VARIANTS = [
    *((name, {}, False) for name in MODELS),
    *((name, {}, True) for name in ("optice", "complex", "transe")),
    ("reade", {"fast": False}, False),
    ("reade", {"num_layers": 2}, False),
    ("reade", {"centred": True, "norm": False}, False),
    ("compgcn", {"score_function": "complex"}, False),
]


def variant_id(variant):
    name, settings, reciprocal = variant
    return "-".join([name, *settings, *["reciprocal"] * reciprocal])


def graph_of(train, valid=(), test=(), num_nodes=None, num_relations=None):
    splits = {
        name: torch.as_tensor(rows, dtype=torch.long).view(-1, 3)
        for name, rows in (("train", train), ("valid", valid), ("test", test))
    }
    rows = torch.cat(list(splits.values()))
    entities = [f"e{i}" for i in range(num_nodes or int(rows[:, [0, 2]].max()) + 1)]
    relations = [f"r{i}" for i in range(num_relations or int(rows[:, 1].max()) + 1)]
    return KnowledgeGraph.from_triples(splits, entities, relations)


def random_graph(num_nodes=30, num_relations=4, size=240, seed=0):
    generator = torch.Generator().manual_seed(seed)
    keys = torch.randperm(num_nodes**2 * num_relations, generator=generator)[:size]
    rest = keys // num_nodes
    rows = torch.stack([keys % num_nodes, rest % num_relations, rest // num_relations], dim=1)
    held = size // 8
    return graph_of(rows[2 * held :], rows[:held], rows[held : 2 * held], num_nodes, num_relations)


def random_model(variant, graph, size=7):
    """With weights far from their start, so that no term of a formula happens to vanish."""
    name, settings, reciprocal = variant
    settings = {"hidden_channels": size, **settings}
    sizes = graph.num_nodes, graph.num_relations
    model = build_model(name, *sizes, settings, reciprocal, graph.to_dict())
    with torch.no_grad():
        for parameter in model.parameters():
            parameter.add_(0.7 * torch.randn_like(parameter))
    return model.eval()


def forward_scores(model, graph, anchor, relation, heads):
    """One query's scores for all entities, through `forward` alone."""
    everyone = torch.arange(graph.num_nodes)
    anchor, relation = torch.full_like(everyone, anchor), torch.full_like(everyone, relation)
    if not heads:
        return model(anchor, relation, everyone)
    if getattr(model, "reciprocal", False):
        return model(anchor, relation + graph.num_relations, everyone)
    return model(everyone, relation, anchor)


@torch.no_grad()
def plain_ranks(model, graph, split="test"):
    known = set(map(tuple, graph.rows("all").tolist()))
    ranks = [[], []]
    for h, r, t in graph.rows(split).tolist():
        for heads, anchor, answer in ((False, h, t), (True, t, h)):
            scores = forward_scores(model, graph, anchor, r, heads).tolist()
            rivals = [
                score
                for e, score in enumerate(scores)
                if ((e, r, t) if heads else (h, r, e)) not in known
            ]
            above = sum(score > scores[answer] for score in rivals)
            ranks[heads].append(1 + above + rivals.count(scores[answer]) / 2)
    return torch.tensor(ranks, dtype=torch.float64)


class Lookup(KGEModel):
    """A user's own model, whose scores are given as a `[head, relation, tail]` tensor."""

    def __init__(self, scores):
        super().__init__(scores.size(0), scores.size(1), 1)
        self.scores = torch.nn.Parameter(scores)

    def forward(self, head_index, rel_type, tail_index):
        return self.scores[head_index, rel_type, tail_index]


def assert_same_gradients(first, second, inputs):
    torch.testing.assert_close(first, second)
    direction = torch.randn_like(first)
    options = {"retain_graph": True, "allow_unused": True, "materialize_grads": True}
    torch.testing.assert_close(
        torch.autograd.grad(first, inputs, direction, **options),
        torch.autograd.grad(second, inputs, direction, **options),
    )
