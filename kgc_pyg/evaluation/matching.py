"""Making sure that a model meets a graph in its own ids, and never on its training triples."""

import torch
from torch import Tensor
from torch_geometric.nn import KGEModel

from kgc_pyg.data.graph import KnowledgeGraph, Triples
from kgc_pyg.data.known import KnownTriples
from kgc_pyg.data.matching import renumbered
from kgc_pyg.errors import InputError
from kgc_pyg.nn.protocol import device_of, is_reciprocal, trained_on


def check_fit(model: KGEModel, graph: KnowledgeGraph) -> None:
    sizes = [graph.num_relations, 2 * graph.num_relations]
    allowed = sizes if is_reciprocal(model) else sizes[:1]
    if model.num_nodes != graph.num_nodes or model.num_relations not in allowed:
        raise InputError(
            f"The model has {model.num_nodes} entities and {model.num_relations} relations, but "
            f"the graph has {graph.num_nodes} and {graph.num_relations}. A model with inverse "
            "relations needs `reciprocal = True`."
        )


def in_ids_of(model: KGEModel, graph: KnowledgeGraph) -> KnowledgeGraph:
    """The graph, matched by name to the one that the model was trained on, if that is known."""
    own = trained_on(model)
    names = graph.entity_names, graph.relation_names
    if own is None or (own.entity_names, own.relation_names) == names:
        return graph
    try:
        return renumbered(graph, own.entity_names, own.relation_names)
    except InputError as error:
        raise InputError(f"The model was trained on another graph. {error}") from None


def occur_in(triples: Tensor, others: Triples, graph: KnowledgeGraph) -> Tensor:
    """Whether each of `[n, 3]` triples is among some others of the same graph."""
    known = KnownTriples(others, graph.num_nodes, graph.num_relations)
    return known.contains(*triples.to(others[0].device).T).to(triples.device)


def matched(
    model: KGEModel, graph: KnowledgeGraph, split: str
) -> tuple[KnowledgeGraph, KnownTriples | None]:
    """The graph in the model's ids and, if the model knows facts of its own, all true triples."""
    if not isinstance(model, KGEModel):
        raise InputError(
            f"The model must be a KGEModel, not a {type(model).__name__}. For a run, call "
            "run.evaluate(), or run.evaluate(on=graph) for another graph."
        )
    graph, own = in_ids_of(model, graph), trained_on(model)
    check_fit(model, graph)
    if own is None:
        return graph, None
    if all(torch.equal(a.to(b.device), b) for a, b in zip(own.triples, graph.triples("train"))):
        return graph, None
    trained = torch.stack(own.triples, dim=1).to(graph.edge_type.device)
    held_out = graph.rows(split)
    if split != "train" and (count := int(occur_in(held_out, own.triples, graph).sum())):
        raise InputError(
            f"The model was trained on {count:,} of this graph's {len(held_out):,} {split} "
            "triples, which would flatter it. Use the graph that it was trained on, run.graph, "
            "or leave those triples out with run.evaluate(on=graph)."
        )
    head, rel, tail = torch.cat([graph.rows("all"), trained]).to(device_of(model)).T
    return graph, KnownTriples((head, rel, tail), graph.num_nodes, graph.num_relations)
