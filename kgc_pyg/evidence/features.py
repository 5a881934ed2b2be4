"""The numbers that a ranker sees for each candidate, on scales that it can learn from."""

import torch
from torch import Tensor

from kgc_pyg.evidence.constant_features import CONSTANT_FEATURES
from kgc_pyg.evidence.path_features import PATH_FEATURES
from kgc_pyg.evidence.roles import ROLE_FEATURES

#: The graph's features, by group. Each enters as a logarithm.
_GROUPS = {"paths": PATH_FEATURES, "constants": CONSTANT_FEATURES, "roles": ROLE_FEATURES}
COUNTED = [name for names in _GROUPS.values() for name in names]
_COUNTS = (
    *("rules", "bodies", "peers against", "answers against", "answers shared", "is anchor"),
    *(name for name in PATH_FEATURES if name.startswith("paths")),
    *(f"{end} {x}" for end in ("anchor", "candidate") for x in ("degree", "has", "has inverse")),
)
_FLOOR = [1.0 if x in _COUNTS else 1e-5 if x.startswith("walk") else 1e-3 for x in COUNTED]
#: These also enter as whether they are 0.
_ZERO = ("paths of length 1", "anchor has", "candidate has", "candidate degree")
#: These also enter as their gap to the best on the shortlist.
_COMPARED = (
    *("confidence 1", "answered 1", "answered sum", "walk 1", "walk sum", "walks of length 2"),
    *("peers 1", "peers sum", "nearest peers", "answers 1", "answers sum", "answers rare"),
)
#: These shares also enter as their gap to 1, which tells .9 from .99.
_NEAR_ONE = (
    *("confidence 1", "answered 1", "peers 1", "nearest peers"),
    *("anchor role best", "anchor role mean", "candidate role best"),
)
_MODEL = ("score", "gap to best", "log share", "rank", "gap to known", "gap to cut", "share of all")
FEATURES = [*COUNTED, *_ZERO, *_COMPARED, *_NEAR_ONE, *_MODEL]
_ZERO_AT, _COMPARED_AT, _NEAR_ONE_AT = (
    [*map(COUNTED.index, x)] for x in (_ZERO, _COMPARED, _NEAR_ONE)
)


def columns_of(group: str) -> list[int]:
    """The positions in `FEATURES` of `paths`, `constants`, `roles`, `model` or direct `links`."""
    links = [name for name in PATH_FEATURES if name.endswith("length 1")]
    names = {**_GROUPS, "model": _MODEL, "links": links}[group]
    return [i for i, name in enumerate(FEATURES) if name in names]


def model_features(scores: Tensor, top: Tensor, cut: Tensor, known: Tensor) -> Tensor:
    """`[b, n, _MODEL]`, from the model's scores. All but the first may hold `-inf` for none.

    Args:
        scores: `[b, n]`, of the candidates.
        top: `[b, k]`, of the model's best new answers, best first.
        cut: `[b, 1]`, of the best that it leaves out.
        known: `[b, m]`, of some known answers.
    """
    best, total = top[:, :1], top.logsumexp(dim=1, keepdim=True)
    rank = torch.searchsorted(-top, -scores).log1p()
    count = known.isfinite().sum(dim=1, keepdim=True)
    usual = known.nan_to_num(neginf=0).sum(dim=1, keepdim=True) / count  # NaN with none
    everything = torch.logaddexp(total, known.logsumexp(dim=1, keepdim=True))
    columns = (
        *(scores, scores - best, scores - total, rank),
        *(scores - usual, scores - cut, scores - everything),
    )
    return torch.stack(columns, dim=-1).nan_to_num_(0, 0, 0).clamp_(-1e4, 1e4)


def scaled(counted: Tensor, model: Tensor, width: int) -> Tensor:
    """`[b, n, FEATURES]`. The shortlist is the first `width` candidates. `counted` is used up."""
    zero = counted[..., _ZERO_AT] == 0
    shortfall = (1.01 - counted[..., _NEAR_ONE_AT]).log_()
    logs = counted.add_(counted.new_tensor(_FLOOR)).log_()
    compared = logs[..., _COMPARED_AT]
    if width:
        compared -= compared[:, :width].amax(dim=1, keepdim=True)
    return torch.cat([logs, zero.float(), compared, shortfall, model], dim=-1).half()
