from itertools import product

import pytest
import torch
from cases import assert_same_gradients, random_graph, random_model

GRAPH = random_graph()
TRIPLES = [(3, 1, 7), (3, 6, 3), (29, 0, 0)]  # the second has an inverse relation


def standardised(x):
    x = x - x.mean()
    return x / (x.square().mean() + 1e-5).sqrt()


def plain_conve(model, head, rel, tail, rows, columns, norm):
    decoder = model.decoder
    halves = model.node_emb.weight[head], model.rel_emb.weight[rel]
    halves = map(standardised, halves) if norm else halves
    image = torch.cat([half.view(rows, columns) for half in halves])
    features = []
    for kernel, bias in zip(decoder.conv.weight[:, 0], decoder.conv.bias):
        height, breadth = kernel.shape
        for i, j in product(range(2 * rows - height + 1), range(columns - breadth + 1)):
            features.append((image[i : i + height, j : j + breadth] * kernel).sum() + bias)
    hidden = decoder.lin.weight @ torch.stack(features).clamp(min=0) + decoder.lin.bias
    if norm:
        hidden = standardised(hidden) * decoder.norm.weight + decoder.norm.bias
    return hidden.clamp(min=0) @ model.node_emb.weight[tail] + model.node_emb_bias.weight[tail, 0]


@pytest.mark.parametrize("norm", [False, True])
@pytest.mark.parametrize(("rows", "columns"), [(3, 4), (4, 4), (1, 7)])
def test_conve_equals_its_equation(rows, columns, norm):
    variant = "conve", {"num_filters": 2, "norm": norm}, True
    model = random_model(variant, GRAPH, rows * columns).double()
    assert model.decoder.conv.kernel_size == (min(2 * rows, 3), 3)
    expected = torch.stack([plain_conve(model, *x, rows, columns, norm) for x in TRIPLES])
    assert_same_gradients(model(*torch.tensor(TRIPLES).T), expected, list(model.parameters()))


def test_tucker_equals_its_equation():
    model = random_model(("tucker", {"relation_channels": 3}, True), GRAPH, 4).double()
    z, h, core = model.node_emb.weight, model.rel_emb.weight, model.decoder.core
    cells = list(product(range(4), range(3), range(4)))
    expected = [
        sum(core[i, j, k] * z[head, i] * h[rel, j] * z[tail, k] for i, j, k in cells)
        for head, rel, tail in TRIPLES
    ]
    scores = model(*torch.tensor(TRIPLES).T)
    assert_same_gradients(scores, torch.stack(expected), list(model.parameters()))


def test_tucker_gives_the_same_queries_by_a_matrix_for_each_relation():
    model = random_model(("tucker", {"relation_channels": 3}, True), GRAPH, 4).double()
    anchor, relation = torch.randint(30, (40,)), torch.tensor([6, 0, 6, 3]).repeat(10)
    z, h = model.node_emb(anchor), model.rel_emb(relation)
    expected = torch.einsum("ijk,bi,bj->bk", model.decoder.core, z, h)
    assert_same_gradients(
        *model.scorer().queries(anchor, relation), expected, list(model.parameters())
    )
