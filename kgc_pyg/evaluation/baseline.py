"""A guess by frequency: the yardstick that a model has to beat."""

import torch
from torch import Tensor

from kgc_pyg.data.graph import KnowledgeGraph, Triples
from kgc_pyg.data.keys import pack, unpack
from kgc_pyg.data.known import KnownTriples, both_sides, find
from kgc_pyg.evaluation.answer_types import AnswerTypes

_LISTED_CANDIDATES = 2**20


class FrequencyGuess:
    """Orders entities by how often they answer the relation in training, whatever the anchor.

    Ranks come from sorted counts, so the work grows with the facts, and not with queries ×
    entities. A score is 0 for an entity of another type, and otherwise 1 more than its count.
    """

    def __init__(
        self, graph: KnowledgeGraph, device: torch.device, types: AnswerTypes | None = None
    ) -> None:
        self.num_nodes, self.types = graph.num_nodes, types
        _, relation, answer = both_sides(graph.triples("train"), graph.num_relations)
        keys = pack((relation, answer), [self.num_nodes]).to(device)
        self.keys, self.counts = keys.unique(return_counts=True)
        self._bound = graph.num_edges + 2  # above every score

    def score(self, relation: Tensor, entity: Tensor) -> Tensor:
        position, found = find(self.keys, pack((relation, entity), [self.num_nodes]))
        score = 1 + self.counts[position] * found
        return score if self.types is None else score * self.types.fits(relation, entity)

    def _count_at_least(self, group: Tensor, score: Tensor, asked: Tensor, least: Tensor) -> Tensor:
        """How many scores of each `asked` group are at least `least`."""
        keys = pack((group, score), [self._bound]).sort().values
        end = torch.searchsorted(keys, pack((asked + 1, 0), [self._bound]))
        return end - torch.searchsorted(keys, pack((asked, least), [self._bound]))

    def count_rivals(self, queries: Triples, entities: Tensor, known: KnownTriples) -> Tensor:
        """What `ranking.count_rivals` would count among sorted `entities`."""
        anchor, relation, answer = queries
        target = self.score(relation, answer)
        least = torch.stack([target + 1, target])

        seen_relation, seen = unpack(self.keys, [self.num_nodes])
        chosen = find(entities, seen)[1]
        seen_relation, seen = seen_relation[chosen], seen[chosen]
        total = self._count_at_least(
            seen_relation, self.score(seen_relation, seen), relation, least
        )
        fitting = len(entities) if self.types is None else self.types.count(entities)[relation]
        total = torch.where(least == 1, fitting, total).masked_fill(least == 0, len(entities))

        sizes = [2 * known.num_relations]
        questions, question = pack((anchor, relation), sizes).unique(return_inverse=True)
        anchors, relations = unpack(questions, sizes)
        owner, column = known.among(anchors, relations, entities)
        scores = self.score(relations[owner], entities[column])
        above, at_least = total - self._count_at_least(owner, scores, question, least)
        return torch.stack([above, at_least - above], dim=1)

    def count_listed_rivals(self, queries: Triples, rivals: Tensor) -> Tensor:
        """What `ranking.count_listed_rivals` would count."""
        size = max(_LISTED_CANDIDATES // rivals.size(1), 1)
        counts = []
        for relation, answer, listed in zip(*(x.split(size) for x in (*queries[1:], rivals))):
            scores = self.score(relation[:, None], listed.to(answer))
            target = self.score(relation, answer)[:, None]
            counts.append(torch.stack([scores > target, scores == target], dim=1).sum(dim=2))
        return torch.cat(counts)
