"""The settings and tensors that version 0.1.0 stored, under today's names."""

import re
from collections.abc import Mapping
from typing import Any

from torch import Tensor
from torch_geometric.nn import KGEModel

from kgc_pyg.nn.settings import Setting
from kgc_pyg.training.models import model_settings

# The layers of ReadE and SACN moved into their encoders.
_MOVED = re.compile(r"(^|\.)encoder\.(convs|relation_convs|norms)\.")
_CHECKPOINT_GROUPS = ("", "model.", "best.", "optimizer.mean.", "optimizer.square.")


def upgrade_settings(
    model: str | type, values: Mapping[str, Any], below: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    """Replaces each retired setting by the one that has the same effect.

    `below` holds what `values` changes, where it is only part of a recipe.
    """
    values, known = dict(values), model_settings(model)

    def retired(key: str, default: bool) -> bool:
        return Setting(default=default).checked(key, values.pop(key, default))

    def has(key: str) -> bool:
        return key in values and key not in known

    if (
        "neighbor_weight" in known
        and has("message_passing")
        and not retired("message_passing", True)
    ):
        values["neighbor_weight"] = 0.0
    if "init" in known and (has("identity_init") or has("product_init")):
        before = values.get("init", (below or {}).get("init", "identity"))
        identity = retired("identity_init", before != "random")
        product = retired("product_init", before == "product")
        values["init"] = ("product" if product else "identity") if identity else "random"
    return values


def upgrade_tensors(model: KGEModel, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Renames the tensors of a model, or of a checkpoint of its training. Others stay as they are.

    The edges and features among them stay too, so that a stored model scores as it did.
    """
    names = model.state_dict().keys()
    former = {_MOVED.sub(r"\1\2.", name): name for name in names}
    renamed = {
        group + old: group + new
        for old, new in former.items()
        if old not in names
        for group in _CHECKPOINT_GROUPS
    }
    return {renamed.get(name, name): tensor for name, tensor in tensors.items()}
