import torch
import torch.nn.functional as F
from torch import Tensor


class ContrastiveLoss(torch.nn.Module):
    r"""ReadE's contrastive loss (Equations 10 to 14).

    .. math::
        \ell_i^{(1)} = -\log \frac{D(z_i^{(1)}(r), z_i^{(2)}(r))}
        {D(z_i^{(1)}(r), z_i^{(2)}(r)) + \sum_u D(z_i^{(1)}(r), u)},
        \quad D(a, b) = e^{\cos(a, b) / \tau}

    The result is the mean over the batch and both views.

    Args:
        temperature: :math:`\tau`.
        relation_level: Whether the negatives :math:`u` hold both views of the same entity under
            the other relations (Equation 10).
        entity_level: Whether they hold both views of the other entities under the same relation
            (Equation 11).

    Shapes:
        z1, z2: `[R, N, d]`, two views of N distinct entities under R distinct relations.
        relation: `[b]`, the row of each example.
        entity: `[b]`, its column. By default, example `i` is entity `i`.
    """

    def __init__(
        self, temperature: float = 0.5, relation_level: bool = True, entity_level: bool = True
    ) -> None:
        super().__init__()
        self.temperature = temperature
        self.relation_level, self.entity_level = relation_level, entity_level

    def forward(
        self, z1: Tensor, z2: Tensor, relation: Tensor, entity: Tensor | None = None
    ) -> Tensor:
        if entity is None:
            entity = torch.arange(len(relation), device=relation.device)
        z = F.normalize(torch.stack([z1, z2], dim=2), dim=-1)  # [R, N, view, d]
        own = z.flatten(0, 1).index_select(0, relation * z.size(1) + entity)  # [b, view, d]

        def against(others: Tensor, itself: Tensor) -> Tensor:
            similarity = own @ others.flatten(1, 2).mT  # [b, view, others × view]
            same = F.one_hot(itself, others.size(1)).repeat_interleave(2, dim=1).bool()
            return similarity.masked_fill(same[:, None], -torch.inf)

        columns = [(own * own.flip(1)).sum(dim=-1, keepdim=True)]
        if self.relation_level:
            columns.append(against(z.transpose(0, 1).index_select(0, entity), relation))
        if self.entity_level:
            columns.append(against(z.index_select(0, relation), entity))
        return -(torch.cat(columns, dim=-1) / self.temperature).log_softmax(dim=-1)[..., 0].mean()

    def __repr__(self) -> str:
        return f"{type(self).__name__}(temperature={self.temperature})"
