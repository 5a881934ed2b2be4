"""Settings that follow from a graph's size and density."""

from typing import Any

from kgc_pyg.data.graph import KnowledgeGraph

_LARGE = 100_000  # entities, from which whole tables are too dear to touch in each step

_READE_SMALL: dict[str, Any] = {
    "loss": "negative-sampling",
    "sampling": "adversarial",
    "margin": 0.0,
    "temperature": 0.5,
    "degree_power": 0.0,
    "product_init": False,
    "init_std": 0.05,
    "num_filters": 8,
    "neighbor_weight": 1.0,
    "reflection": 0.5,
    "entity_dropout": 0.4,
    "feature_dropout": 0.4,
    "l2_weight": 0.0,
    "lr": 0.01,
    "shared_lr_factor": 1.0,
    "relation_lr_factor": 1.0,
    "weight_decay": 1.0,
}
_READE_THIN = {
    "anchor_negative": True,
    "degree_power": 0.0,
    "l2_weight": 0.2,
    "label_smoothing": 0.0,
    "neighbor_weight": 0.15,
    "reflection": 0.5,
    "entity_dropout": 0.0,
    "shared_lr_factor": 0.05,
    "relation_lr_factor": 1.0,
    "momentum": 0.7,
    "hold": 0.4,
}
_FACTORS_THIN = {
    "reciprocal": False,
    "anchor_negative": True,
    "degree_power": 0.0,
    "n3_weight": 0.1,
    "relation_weight": 0.05,
    "lr": 0.05,
}


def _clamp(value: float, low: int, high: int) -> int:
    return int(min(max(value, low), high))


def sized_settings(family: str, model: str, graph: KnowledgeGraph) -> dict[str, Any]:
    entities, triples = graph.num_nodes, graph.num_edges
    small, large = entities < 5000, entities >= _LARGE
    # With few triples for each entity, a row is seldom used and must move far when it is.
    thin = triples < 6 * entities

    def schedule(batch_size: int, epochs: int, least: int, most: int) -> dict[str, int]:
        batch_size = _clamp(2 ** (triples // 32).bit_length(), 256, batch_size)
        steps = _clamp(epochs * triples / batch_size, least, most)
        return {"batch_size": batch_size, "steps": steps}

    def width(most: int) -> int:
        """An entity table stays near 256 MiB."""
        return _clamp(2**26 // entities // 32 * 32, 64, most)

    # The anchor, as one of few negatives, weighs more than it does among all entities.
    few = {"anchor_negative": True, "negatives": _clamp(entities // 3, 8, 512)}
    rows = {"sparse": True, "momentum": 0.5} if large or (thin and not small) else {}
    if family == "optice":
        values = {**schedule(4096 if large else 2048, 40, 600, 30000), **rows}
        values["hidden_channels"] = 128 if small else width(256 if thin or large else 500)
        if small or thin:
            values |= {"scale": 6.0, "anchor_negative": True, **(few if small else {})}
        if rows:
            # Adam's steps are larger for a row that is used more seldom.
            lr = round(0.12 * min(_LARGE / entities, 1) ** 0.5, 3)
            values |= {"lr": lr, "hold": 0.5, "negatives": 256 if large else 1024}
        return values

    if family == "reade":
        values = {
            **schedule(2048, 50, 1000, 15000),
            "hidden_channels": 100 if small else width(200),
        }
        # A step hides its own triples from message passing, and most of the graph must remain.
        values["batch_size"] = min(values["batch_size"], max(triples // 20, 2))
        if small:
            values |= _READE_SMALL | few
        elif thin:
            values |= _READE_THIN
        if large:
            # In the few epochs that a large graph gets, the identity start learns sooner.
            values |= {"fanout": 4, "negatives": 1024, "product_init": False, **rows}
        return values

    values = {**schedule(1024, 20, 600, 20000), **(rows if large else {})}
    values["hidden_channels"] = 64 if small or model == "transe" else width(256)
    if thin and not small and model in ("complex", "distmult"):
        values |= {**rows, **_FACTORS_THIN}
    if model in ("transe", "custom"):  # every pair costs as much as a whole product form
        values |= {"negatives": 64, "batch_size": min(values["batch_size"], 512)}
    return values
