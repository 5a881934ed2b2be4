"""What the package's models add to PyG's `KGEModel`."""

import torch
from torch import Tensor
from tqdm import tqdm

from kgc_pyg.nn.dispatch import scorer
from kgc_pyg.nn.protocol import Model

_TEST_SCORES = 2**22


class FastKGEModel(Model):
    """A `Model` whose `test` ranks many triples at once."""

    @torch.no_grad()
    def test(
        self,
        head_index: Tensor,
        rel_type: Tensor,
        tail_index: Tensor,
        batch_size: int,
        k: int = 10,
        log: bool = True,
    ) -> tuple[float, float, float]:
        """PyG's mean rank (from 0), MRR and Hits@k: of tails only, and unfiltered.

        `kgc_pyg.evaluate` follows the papers' protocol. As in PyG, `batch_size` is the number of
        candidates that are prepared at once.
        """
        scoring = scorer(self)
        entities = torch.arange(self.num_nodes, device=head_index.device)
        blocks = [scoring.candidates(index) for index in entities.split(batch_size)]
        rows = max(_TEST_SCORES // self.num_nodes, 1)
        batches = zip(head_index.split(rows), rel_type.split(rows), tail_index.split(rows))
        ranks = []
        for head, rel, tail in tqdm(list(batches), disable=not log):
            queries = scoring.queries(head, rel)
            scores = torch.cat([scoring.scores(queries, block) for block in blocks], dim=1)
            if scores.amax().isnan():
                raise ValueError("A score is NaN, so the ranks would mean nothing.")
            target = scores.gather(1, tail[:, None])
            ahead = (scores > target) | ((scores == target) & (entities < tail[:, None]))
            ranks.append(ahead.sum(dim=1))
        rank = torch.cat(ranks).double()
        return rank.mean().item(), (1 / (rank + 1)).mean().item(), (rank < k).double().mean().item()
