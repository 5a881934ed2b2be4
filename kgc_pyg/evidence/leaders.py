"""The likeliest triples that a search has found so far."""

import torch
from torch import Tensor

from kgc_pyg.data.keys import places


class Leaders:
    """The best `k` of all, and the best `each` of every relation.

    Attributes:
        triples: `[n, 3]`, best first.
        chances: Their probabilities.
    """

    def __init__(self, k: int, each: int = 0) -> None:
        self.k, self.each = k, each
        self.triples, self.chances = torch.zeros(0, 3, dtype=torch.long), torch.zeros(0)

    def add(self, triples: Tensor, chances: Tensor) -> None:
        self.chances, order = torch.cat([self.chances, chances]).sort(descending=True, stable=True)
        self.triples = torch.cat([self.triples, triples])[order]
        kept = torch.arange(len(order)) < self.k
        if self.each:
            kept |= places(self.triples[:, 1]) < self.each
        self.triples, self.chances = self.triples[kept], self.chances[kept]

    def best(self) -> tuple[Tensor, Tensor]:
        return self.triples[: self.k], self.chances[: self.k]

    def others(self) -> tuple[Tensor, Tensor]:
        """The best `k` that are kept of the relations which `best` lacks."""
        rows = ~torch.isin(self.triples[:, 1], self.triples[: self.k, 1])
        return self.triples[rows][: self.k], self.chances[rows][: self.k]

    def floors(self, num_relations: int) -> Tensor:
        """For each relation, the chance that a triple needs to enter `best` or `others`."""
        best, others = (
            chances[-1].item() if 0 < len(chances) == self.k else 0.0
            for _, chances in (self.best(), self.others())
        )
        floors = torch.full((num_relations,), others if self.each else best)
        last = places(self.triples[:, 1]) == self.each - 1
        floors[self.triples[last, 1]] = self.chances[last].clamp(min=others)
        return floors.clamp(max=best)
