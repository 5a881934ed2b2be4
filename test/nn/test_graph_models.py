import copy

import pytest
import torch
from cases import assert_same_gradients, graph_of, random_graph, random_model
from torch_geometric.nn import RGCNConv

from kgc_pyg.data.known import both_sides
from kgc_pyg.nn import SACN, CompGCN, ContrastiveLoss, ReadE, scorer
from kgc_pyg.nn.kge.graph_model import GraphEncoder, GraphModel, take
from kgc_pyg.nn.kge.tucker import TuckERDecoder
from kgc_pyg.nn.scoring import Step
from kgc_pyg.transforms import relation_graph

# With parallel edges, a self-loop and an isolated entity.
GRAPH = graph_of([[0, 0, 1], [0, 1, 1], [1, 0, 0], [2, 2, 2], [2, 1, 3], [3, 0, 0]], num_nodes=5)
GRAPH_MODELS = ["reade", "sacn", "rgcn", "compgcn"]
NEIGHBOURS = torch.tensor([[0, 1, 2, 3, 3, 0], [1, 0, 3, 2, 0, 3]])


@pytest.mark.parametrize("fast", [False, True])
@pytest.mark.parametrize("layers", [1, 3])
def test_reade_equals_its_stack_of_layers(layers, fast):
    settings = {"num_layers": layers, "fast": fast, "norm": False, "relation_aggr": "sum"}
    model = random_model(("reade", settings, False), GRAPH).double()
    h = model.encoder.relation_convs[0](
        model.rel_emb.weight[:3], relation_graph(GRAPH.edge_index, GRAPH.edge_type)
    )
    z = model.node_emb.weight
    for conv in model.encoder.convs:
        z = conv(z, NEIGHBOURS, h)  # [R, N, d]
    query = model.decoder(z.sigmoid(), h[:, None].expand_as(z))
    expected = query @ (z if fast else z.sigmoid()).mT
    rel, head, tail = torch.meshgrid(*map(torch.arange, (3, 5, 5)), indexing="ij")
    assert_same_gradients(model(head, rel, tail), expected, list(model.parameters()))


def test_sacn_equals_its_stack_of_layers():
    settings = {"num_layers": 2, "norm": False, "aggr": "sum"}
    model = random_model(("sacn", settings, False), GRAPH).double()
    head, rel, tail = GRAPH.rows()[[0, 1, 2, 4, 5]].T
    edges = torch.stack([torch.cat([head, tail]), torch.cat([tail, head])])
    z = model.node_emb.weight
    for conv in model.encoder.convs:
        z = conv(z, edges, rel.repeat(2))
    expected = (model.decoder(z[head], model.rel_emb(rel)) * z[tail]).sum(dim=1)
    assert_same_gradients(model(head, rel, tail), expected, list(model.parameters()))


def test_centred_reade_equals_its_equations():
    settings = {"centred": True, "norm": False, "neighbor_weight": 0.3}
    model = random_model(("reade", settings, False), GRAPH).double()
    conv, e, h = model.encoder.convs[0], model.node_emb.weight, model.rel_emb.weight
    # Relation 1 shares an entity with both others, and they share none.
    h = torch.stack([h[0] + h[1], h[1] + (h[0] + h[2]) / 2, h[2] + h[1]])
    h = 4 * model.encoder.relation_convs[0].lin(h).sigmoid() - 2
    means = torch.stack([(e[1] + e[3]) / 2, e[0], e[3], (e[0] + e[2]) / 2, 0 * e[4]])
    z = conv.lin(2 * conv.gate(h).sigmoid()[:, None] * (e + 0.3 * means))
    expected = model.decoder(4 * z.sigmoid() - 2, h[:, None].expand_as(z)) @ z.mT
    rel, head, tail = torch.meshgrid(*map(torch.arange, (3, 5, 5)), indexing="ij")
    assert_same_gradients(model(head, rel, tail), expected, list(model.parameters()))


@pytest.mark.parametrize("cls", [ReadE, SACN])
def test_a_centred_model_starts_as_a_product_of_signs(cls):
    settings = {"centred": True, "norm": False, "init": "product", "init_std": 1e-3}
    model = cls(5, 3, 64, GRAPH.edge_index, GRAPH.edge_type, **settings).eval()
    scoring, anchor, relation = scorer(model), torch.arange(5), torch.arange(5)
    expected = scoring.candidates(anchor) * scoring.relations(relation).sign()
    assert torch.cosine_similarity(scoring.queries(anchor, relation)[0], expected).min() > 0.95


def heard_by(entity):
    """Its neighbours and their directed relations, with no self-loop."""
    anchor, relation, other = (x.tolist() for x in both_sides(GRAPH.triples(), 3))
    return [(j, r) for i, r, j in zip(anchor, relation, other) if i == entity != j]


def assert_decoded_by_distmult(model, z, h):
    rel, head, tail = torch.meshgrid(*map(torch.arange, (6, 5, 5)), indexing="ij")
    expected = (z[head] * h[rel] * z[tail]).sum(dim=-1)
    assert_same_gradients(model(head, rel, tail), expected, list(model.parameters()))


def test_rgcn_equals_its_equations():
    model = random_model(("rgcn", {"num_layers": 2, "num_bases": 3}, False), GRAPH).double()
    z = model.node_emb.weight
    for layer, conv in enumerate(model.encoder.convs):
        x, w = z.relu() if layer else z, torch.einsum("rb,bij->rij", conv.comp, conv.weight)
        heard = [sum(x[j] @ w[r] / len(heard_by(i)) for j, r in heard_by(i)) for i in range(5)]
        z = torch.stack([x[i] @ conv.root + heard[i] for i in range(5)])
    assert_decoded_by_distmult(model, z, model.rel_emb.weight)


def test_rgcn_equals_pygs_layer_with_the_messages_divided_by_the_degree():
    model = random_model(("rgcn", {}, False), GRAPH)
    conv, x = model.encoder.convs[0], model.node_emb.weight
    messages = conv(x, *model.graph.entities.typed_edges()) - x @ conv.root
    degree = torch.tensor([[4], [3], [1], [2], [1]])
    torch.testing.assert_close(encoded(model), x @ conv.root + messages / degree)


@pytest.mark.parametrize("composition", ["mult", "sub", "corr"])
def test_compgcn_equals_its_equations(composition):
    def phi(a, b):
        correlation = torch.stack([a @ b.roll(-k) for k in range(len(a))])
        return {"mult": a * b, "sub": a - b, "corr": correlation}[composition]

    settings = {"num_layers": 2, "composition": composition}
    model = random_model(("compgcn", settings, False), GRAPH).double()
    z, h = model.node_emb.weight, model.rel_emb.weight
    for conv in model.encoder.convs:
        rows = [conv.lin_self(phi(z[i], conv.loop[0])) for i in range(5)]
        for i in range(5):
            for inverse, lin in enumerate([conv.lin_out, conv.lin_in]):
                edges = [(j, r) for j, r in heard_by(i) if r // 3 == inverse]
                rows[i] = rows[i] + sum(lin(phi(z[j], h[r])) / len(edges) for j, r in edges)
        z, h = torch.stack(rows).tanh(), conv.lin_rel(h)
    assert_decoded_by_distmult(model, z, h)


@pytest.mark.parametrize("composition", ["mult", "sub", "corr"])
def test_compgcn_decodes_with_conve_even_where_no_message_passes(composition):
    settings = {"composition": composition, "score_function": "conve"}
    model = random_model(("compgcn", settings, False), graph_of([[0, 0, 0]], num_nodes=3), 9)
    z, h = encoded(model), model.relations()
    expected = model.decoder(z[:2], h) @ z[2]
    torch.testing.assert_close(model(torch.arange(2), torch.arange(2), torch.tensor(2)), expected)


def test_compgcns_messages_may_start_silent_and_still_get_a_gradient():
    model = CompGCN(5, 3, 8, GRAPH.edge_index, GRAPH.edge_type, message_init=0.0).eval()
    torch.testing.assert_close(encoded(model), model.node_emb.weight.tanh())
    model.loss(*(x[:1] for x in GRAPH.triples())).backward()
    conv = model.encoder.convs[0]
    assert conv.lin_in.weight.grad.any() and conv.lin_out.weight.grad.any()


def encoded(model, step=None):
    return scorer(model, step).candidates(torch.arange(model.num_nodes))


def on_other_triples(model, rows):
    other = copy.deepcopy(model)
    other.use_graph({"edge_index": rows[:, [0, 2]].T, "edge_type": rows[:, 1]})
    return other


@pytest.mark.parametrize("name", GRAPH_MODELS)
def test_hiding_a_batch_equals_a_graph_without_it(name):
    model = random_model((name, {"num_layers": 2}, False), GRAPH)
    anchor, relation, answer = both_sides(GRAPH.triples(), 3)
    asked = [0, 10]  # (0, r0, 1) from its head, and (2, r1, 3) from its tail
    step = Step((anchor[asked], relation[asked], answer[asked]))
    smaller = on_other_triples(model, GRAPH.rows()[[1, 2, 3, 5]])
    torch.testing.assert_close(encoded(model, step), encoded(smaller))


def test_a_view_equals_a_graph_without_the_dropped_entities_and_relations():
    graph = random_graph()
    model = random_model(("reade", {"num_layers": 2}, False), graph)
    entities, relations = torch.arange(30) % 5 > 0, torch.arange(4) != 2
    head, rel, tail = graph.triples()
    kept = graph.rows()[entities[head] & relations[rel] & entities[tail]]
    seeds = torch.tensor([1, 5, 7])
    part = model.graph.entities.around(seeds, hops=2, fanout=0)
    view = model.encode(part, part.within(entities, relations))
    expected = encoded(on_other_triples(model, kept))[seeds]
    torch.testing.assert_close(view[torch.searchsorted(part.nodes, seeds)], expected)


def test_a_sampled_neighbourhood_is_small_and_unbiased():
    star = graph_of([[0, 0, i] for i in range(1, 11)])
    graph = random_model(("reade", {}, False), star).graph.entities
    counts = torch.zeros(11)
    for _ in range(500):
        part = graph.around(torch.tensor([0]), hops=1, fanout=3)
        assert part.edge_index.size(1) == 3 and len(part.nodes) == 4
        counts[part.nodes] += 1
    assert (counts[1:] / 500).tolist() == pytest.approx([0.3] * 10, abs=0.07)


@pytest.mark.parametrize("name", GRAPH_MODELS)
def test_a_large_fanout_gives_the_whole_graphs_result(name):
    model = random_model((name, {"num_layers": 2, "fanout": 99}, False), random_graph(size=48))
    nodes, none = torch.tensor([9, 2, 9, 4]), torch.zeros(0, dtype=torch.long)
    sampled = scorer(model, Step((none, none, none), nodes)).candidates(nodes)
    torch.testing.assert_close(sampled, encoded(model)[nodes])


@pytest.mark.parametrize("name", ["reade", "sacn", "rgcn", "compgcn"])
def test_encoding_some_rows_gives_those_rows_of_the_whole(name):
    model = random_model((name, {"num_layers": 2}, False), GRAPH)
    graph, rows = model.graph.entities, torch.tensor([3, 0, 3])
    torch.testing.assert_close(model.encode(graph, rows=rows), model.encode(graph)[rows])


def test_the_penalty_is_lambda_times_the_loss_over_the_layers_output():
    settings = {"drop_ratio": 0.0, "contrastive_size": 0, "contrastive_weight": 0.2, "norm": False}
    model = random_model(("reade", settings, False), GRAPH)
    anchor, relation = torch.tensor([0, 2, 3]), torch.tensor([1, 4, 0])
    z = model.encoder.convs[0](model.node_emb.weight, NEIGHBOURS, model.relations()).sigmoid()[
        :, anchor
    ]
    model.hide_batch = False
    penalty = scorer(model, Step((anchor, relation, anchor))).penalty()
    torch.testing.assert_close(penalty, 0.2 * ContrastiveLoss(0.5)(z, z, relation))


@pytest.mark.parametrize(
    ("settings", "missing"),
    [
        ({}, ""),
        ({"gate": False}, "C"),
        ({"relation_graph": False}, "R"),
        ({"contrastive_weight": 0.0}, "D"),
        ({"gate": False, "relation_graph": False}, "RC"),
        ({"neighbor_weight": 0.0}, "message passing"),
        ({"entity_negatives": False}, "entity-level negatives"),
    ],
)
def test_an_ablation_removes_its_part_and_goes_by_its_own_name(settings, missing):
    model = ReadE(5, 3, 8, GRAPH.edge_index, GRAPH.edge_type, **settings).eval()
    assert model.left_out() == missing
    model.loss(*GRAPH.triples()).backward()
    assert (model.encoder.convs[0].gate.weight.grad is None) == ("C" in missing)
    assert (len(model.encoder.relation_convs) == 0) == ("R" in missing)
    assert torch.equal(encoded(model), model.node_emb.weight) == (missing == "message passing")
    penalty = scorer(model, Step(GRAPH.triples())).penalty()
    assert (penalty == 0) == (missing in ("C", "D", "RC"))


@pytest.mark.parametrize("cls", [ReadE, SACN])
def test_sparse_gives_the_same_gradients_in_sparse_form(cls):
    grads = {}
    for sparse in (False, True):
        torch.manual_seed(0)
        model = cls(5, 3, 8, GRAPH.edge_index, GRAPH.edge_type, sparse=sparse)
        model.loss(*GRAPH.triples()).backward()
        grads[sparse] = [model.node_emb.weight.grad, model.rel_emb.weight.grad]
        assert [grad.is_sparse for grad in grads[sparse]] == [sparse, sparse]
    torch.testing.assert_close([grad.to_dense() for grad in grads[True]], grads[False])


@pytest.mark.parametrize("name", ["reade", "sacn"])
def test_the_graph_is_no_weight(name):
    model = random_model((name, {}, False), GRAPH)
    assert model.state_dict().keys() == dict(model.named_parameters()).keys()


def test_any_encoder_goes_with_any_decoder():
    class Relational(GraphEncoder):
        def __init__(self):
            super().__init__()
            self.convs.append(RGCNConv(8, 8, num_relations=6))

        def forward(self, z, h, graph, kept, rows):
            return take(self.convs[0](z, *graph.typed_edges(kept)), rows)

    parts = {"encoder": Relational(), "decoder": TuckERDecoder(8, 8, 0.0, 0.0)}
    model = GraphModel(5, 3, 8, GRAPH.edge_index, GRAPH.edge_type, **parts).eval()
    model.reset_parameters()
    hidden = Step(tuple(x[:1] for x in GRAPH.triples()))
    head, rel, tail = GRAPH.rows()[[1, 2, 4, 5]].T  # less that triple and the self-loop
    edges = torch.stack([torch.cat([tail, head]), torch.cat([head, tail])])
    z = model.encoder.convs[0](model.node_emb.weight, edges, torch.cat([rel, rel + 3]))
    scoring = scorer(model, hidden)
    scores = scoring.pairs(scoring.queries(head, rel), scoring.candidates(tail))
    torch.testing.assert_close(
        scores, (model.decoder(z[head], model.rel_emb(rel)) * z[tail]).sum(1)
    )
