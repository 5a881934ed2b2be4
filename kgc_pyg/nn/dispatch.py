"""Finding the fastest exact scorer for a model."""

from torch_geometric.nn import ComplEx, DistMult, KGEModel, RotatE, TransE

from kgc_pyg.nn.pyg_scorers import ComplExScorer, DistMultScorer, RotatEScorer, TransEScorer
from kgc_pyg.nn.scoring import Scorer, Step

_PYG = {
    TransE: TransEScorer,
    DistMult: DistMultScorer,
    ComplEx: ComplExScorer,
    RotatE: RotatEScorer,
}


def scorer(model: KGEModel, step: Step | None = None) -> Scorer:
    """The scorer that a model's `scorer` method gives, or the one written for it here.

    A subclass that overrides `forward` alone is a new model, and is scored through `forward`.
    """
    for cls in type(model).__mro__:
        if "scorer" in vars(cls):
            return model.scorer(step)
        if cls in _PYG:
            return _PYG[cls](model, step)
        if "forward" in vars(cls):
            break
    return Scorer(model, step)
