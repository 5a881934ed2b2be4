import copy

import pytest
import torch
from cases import assert_same_gradients
from torch_geometric import EdgeIndex
from torch_geometric.explain.algorithm.utils import clear_masks, set_masks
from torch_geometric.typing import WITH_TORCH_SPARSE, SparseTensor
from torch_geometric.utils import to_torch_coo_tensor, to_torch_csr_tensor

from kgc_pyg.nn import ConvTransE, ReadEConv, RelationGraphConv, WeightedGraphConv

# Sorted by target. Node 1 has a self-loop, 0 → 2 is there twice, and 5 is isolated.
EDGES = torch.tensor([[1, 3, 0, 1, 4, 0, 0, 3, 2], [0, 0, 1, 1, 1, 2, 2, 2, 4]])
TYPES = torch.tensor([0, 1, 2, 0, 1, 2, 0, 1, 2])
SIMPLE = torch.arange(9) != 6
LAYERS = ["reade", "reade-many", "relation", "relation-mean", "weighted", "weighted-mean"]


def make(kind):
    """The layer, the extra argument that it takes, and the inputs with a gradient."""
    aggr = "mean" if kind.endswith("mean") else "sum"
    if kind.startswith("reade"):
        shape = (2, 5) if kind.endswith("many") else (5,)
        h = torch.randn(shape, dtype=torch.float64, requires_grad=True)
        return ReadEConv(4, 3, 5).double(), h
    if kind.startswith("relation"):
        return RelationGraphConv(4, 3, aggr).double(), None
    conv = WeightedGraphConv(4, 3, 3, aggr).double()
    torch.nn.init.normal_(conv.alpha)
    return conv, None


def call(conv, x, edges, h, types):
    extra = {ReadEConv: [h], RelationGraphConv: [], WeightedGraphConv: [types]}[type(conv)]
    return conv(x, edges, *extra)


def by_the_equation(conv, source, target, edges, h, types, mask=None):
    """Equations 6 and 7, 8 or 1, node by node."""
    if h is not None and h.dim() == 2:
        rows = [by_the_equation(conv, source, target, edges, one, types, mask) for one in h]
        return torch.stack(rows)
    w = conv.lin.weight.T
    gate = 1 if h is None else torch.sigmoid(conv.gate.weight @ h + conv.gate.bias)
    out = []
    for i in range(len(target)):
        messages = []
        for e, (j, end) in enumerate(edges.T.tolist()):
            alpha = conv.alpha[types[e]] if isinstance(conv, WeightedGraphConv) else 1
            if end == i:
                messages.append(alpha * (1 if mask is None else mask[e]) * (gate * source[j]) @ w)
        heard = sum(messages) / (max(len(messages), 1) if conv.aggr == "mean" else 1)
        total = heard + (gate * target[i]) @ w
        out.append(total if h is not None else torch.sigmoid(total))
    return torch.stack(out)


def features(rows=6):
    return torch.randn(rows, 4, dtype=torch.float64, requires_grad=True)


def adjacency(form, edges, values, size):
    if form == "tensor":
        return edges
    if form == "EdgeIndex":
        return EdgeIndex(edges, sparse_size=size)
    if form == "sorted":
        return EdgeIndex(edges, sparse_size=size, sort_order="col")
    if form == "unsized":
        return EdgeIndex(edges, sort_order="col")
    if form == "SparseTensor":
        if not WITH_TORCH_SPARSE:
            pytest.skip("needs the [sparse] extra")
        return SparseTensor.from_edge_index(edges, values, size).t()
    convert = to_torch_csr_tensor if form == "csr" else to_torch_coo_tensor
    return convert(edges.flip(0), values, size[::-1])


@pytest.mark.filterwarnings("ignore:Converting sparse tensor")
@pytest.mark.parametrize("bipartite", [False, True])
@pytest.mark.parametrize(
    "form", ["tensor", "EdgeIndex", "sorted", "unsized", "csr", "coo", "SparseTensor"]
)
@pytest.mark.parametrize("kind", LAYERS)
def test_a_layer_equals_its_equation(kind, form, bipartite):
    conv, h = make(kind)
    matrix = form in ("csr", "coo", "SparseTensor")
    edges, types = (EDGES[:, SIMPLE], TYPES[SIMPLE]) if form in ("csr", "coo") else (EDGES, TYPES)
    source = features()
    target = features(8) if bipartite else source
    values = types.double() if kind.startswith("weighted") else torch.ones(len(types)).double()
    adj = adjacency(form, edges, values, (6, len(target)))

    out = call(conv, (source, target) if bipartite else source, adj, h, None if matrix else types)
    expected = by_the_equation(conv, source, target, edges, h, types)
    inputs = [source, target, *conv.parameters(), *([] if h is None else [h])]
    assert_same_gradients(out, expected, inputs)


@pytest.mark.parametrize("bipartite", [False, True])
@pytest.mark.parametrize("kind", LAYERS)
def test_a_large_unsorted_graph_gives_the_same(kind, bipartite, monkeypatch):
    monkeypatch.setattr("kgc_pyg.nn.conv.base._MANY_MESSAGES", 0)
    (conv, h), source, order = make(kind), features(), torch.randperm(9)
    target = features(8) if bipartite else source
    out = call(conv, (source, target) if bipartite else source, EDGES[:, order], h, TYPES[order])
    expected = by_the_equation(conv, source, target, EDGES, h, TYPES)
    assert_same_gradients(out, expected, [source, target, *conv.parameters()])


@pytest.mark.parametrize("bipartite", [False, True])
@pytest.mark.parametrize("form", ["tensor", "sorted"])
@pytest.mark.parametrize("aggr", ["add", "mean"])
@pytest.mark.parametrize("flow", ["source_to_target", "target_to_source"])
@pytest.mark.parametrize("cls", [ReadEConv, RelationGraphConv, WeightedGraphConv])
def test_flow_and_aggr_mean_the_same_for_any_form_of_edges(cls, flow, aggr, form, bipartite):
    sizes = {ReadEConv: (4, 3, 5), RelationGraphConv: (4, 3), WeightedGraphConv: (4, 3, 3)}[cls]
    conv = cls(*sizes, aggr=aggr, flow=flow).double()
    h = torch.randn(5, dtype=torch.float64) if cls is ReadEConv else None
    first = features()
    # In the reverse flow, PyG's layers take only pairs of one size.
    second = features(8 if flow == "source_to_target" else 6) if bipartite else first
    adj = adjacency(form, EDGES, None, (6, len(second)))
    out = call(conv, (first, second) if bipartite else first, adj, h, TYPES)
    edges = EDGES if flow == "source_to_target" else EDGES.flip(0)
    expected = by_the_equation(conv, first, second, edges, h, TYPES)
    assert_same_gradients(out, expected, [first, second, *conv.parameters()])


def test_a_maximum_over_a_sorted_bipartite_graph_is_that_over_plain_edges():
    conv, pair = RelationGraphConv(4, 3, aggr="max").double(), (features(), features(8))
    adj = adjacency("sorted", EDGES, None, (6, 8))
    assert_same_gradients(conv(pair, adj), conv(pair, EDGES), [*pair, *conv.parameters()])


@pytest.mark.parametrize("form", ["tensor", "sorted", "csr"])
def test_layers_stack_over_many_relations(form):
    first, second = ReadEConv(4, 4, 5).double(), ReadEConv(4, 3, 5).double()
    x, h, edges = features(), torch.randn(3, 5).double(), EDGES[:, SIMPLE]
    adj = adjacency(form, edges, torch.ones(8).double(), (6, 6))
    expected = []
    for one in h:
        hidden = by_the_equation(first, x, x, edges, one, None)
        expected.append(by_the_equation(second, hidden, hidden, edges, one, None))
    assert_same_gradients(second(first(x, adj, h), adj, h), torch.stack(expected), [x])


@pytest.mark.parametrize("kind", LAYERS)
def test_an_explainer_mask_weighs_each_edge(kind):
    (conv, h), x = make(kind), features()
    mask = torch.rand(9, dtype=torch.float64, requires_grad=True)
    set_masks(conv, mask, EDGES, apply_sigmoid=False)
    expected = by_the_equation(conv, x, x, EDGES, h, TYPES, mask)
    assert_same_gradients(call(conv, x, EDGES, h, TYPES), expected, [mask])
    clear_masks(conv)
    unmasked = by_the_equation(conv, x, x, EDGES, h, TYPES)
    torch.testing.assert_close(call(conv, x, EDGES, h, TYPES), unmasked)


@pytest.mark.parametrize("kind", ["reade-many", "relation", "weighted"])
def test_a_layer_compiles_with_no_graph_break(kind):
    (conv, h), x = make(kind), features()
    compiled = torch.compile(call, fullgraph=True, backend="aot_eager")
    expected = by_the_equation(conv, x, x, EDGES, h, TYPES)
    assert_same_gradients(compiled(conv, x, EDGES, h, TYPES), expected, [x])


@pytest.mark.parametrize("width", [1, 3, 4])
def test_conv_transe_equals_equation_3(width):
    decoder = ConvTransE(7, num_filters=3, kernel_size=width).double()
    z, h, candidates = (torch.randn(n, 7).double().requires_grad_() for n in (2, 2, 5))
    rows = torch.nn.functional.pad(torch.stack([z, h], dim=1), ((width - 1) // 2, width // 2))
    maps = torch.nn.functional.conv1d(rows, decoder.conv.weight, decoder.conv.bias).relu()
    expected = maps.transpose(1, 2).flatten(1) @ decoder.lin.weight.T @ candidates.T
    inputs = [z, h, candidates, *decoder.parameters()]
    assert_same_gradients(decoder(z, h, candidates), expected, inputs)
    compiled = torch.compile(decoder, fullgraph=True, backend="aot_eager")
    torch.testing.assert_close(compiled(z, h, candidates), expected)


@pytest.mark.parametrize("product", [False, True])
def test_the_decoder_starts_near_a_reflection_or_a_signed_minimum(product):
    decoder = ConvTransE(64, 4, init="product" if product else "identity", reflection=0.25)
    z, h = torch.randn(2, 50, 64)
    expected = torch.cat([-z[:, :16], z[:, 16:]], dim=1)
    if product:
        expected = (z * h).sign() * torch.minimum(z.abs(), 2 * h.abs())
    assert (decoder(z, h) - expected).norm() < 0.2 * expected.norm()


def test_crossing_swaps_a_share_of_the_starts_dimensions_in_pairs():
    z, h = torch.randn(2, 50, 7)
    plain, crossed = (ConvTransE(7, 4, init="product", crossing=x)(z, h) for x in (0.0, 0.75))
    torch.testing.assert_close(crossed, plain[:, [1, 0, 3, 2, 4, 5, 6]])


def test_the_product_start_needs_four_filters():
    with pytest.raises(ValueError, match="4 filters"):
        ConvTransE(8, 3, init="product")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
@pytest.mark.parametrize("form", ["tensor", "sorted", "csr", "SparseTensor"])
@pytest.mark.parametrize("kind", LAYERS)
def test_a_layer_agrees_between_cpu_and_cuda(kind, form):
    (conv, h), x = make(kind), features()
    edges, types = EDGES[:, SIMPLE], TYPES[SIMPLE]
    expected = by_the_equation(conv, x, x, edges, h, types)
    adj = adjacency(form, edges.cuda(), torch.ones(8).double().cuda(), (6, 6))
    h = None if h is None else h.cuda()
    out = call(copy.deepcopy(conv).cuda(), x.cuda(), adj, h, types.cuda())
    assert_same_gradients(out.cpu(), expected, [x])
