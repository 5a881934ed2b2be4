"""The chance that a triple is a fact which the graph lacks, and the likeliest such triples."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from kgc_pyg.data.known import KnownTriples
from kgc_pyg.data.mirrors import Mirror
from kgc_pyg.errors import InputError
from kgc_pyg.evidence.examiner import QUERIES_AT_ONCE, Examiner
from kgc_pyg.evidence.judge import RIVALS, log_odds
from kgc_pyg.evidence.leaders import Leaders
from kgc_pyg.evidence.mirrors import mirror_shares
from kgc_pyg.evidence.network import LEAST_STEPS, Committee, Network, fit
from kgc_pyg.evidence.path_features import NONE
from kgc_pyg.evidence.roles import PLAUSIBLE, SELDOM_TWO, out_of_role

#: The share of the true facts that a graph is taken to lack.
LACKING = 0.05
MAX_PAIRS = 10**11
_ANSWERED, _UNANSWERED, _ODD = 6000, 12_000, 1000  # queries to fit on
_EMPTY_SLOT = 30
_ROUND = 200_000  # queries of a search. The first round leaves none out.
# An empty slot's best answer is taken to be at most this many times as likely as its role's share.
_SURPRISE = 2
# Lowers the odds, since answers draw on more facts than fitting did, and so look a little surer.
_CAUTION = 0.7
_RANDOM_CANDIDATES = 4
_BATCH, _EPOCHS, _MEMBERS = 128, 3, 3
_FITTING_PAIRS = 2 * 10**9  # of a query and an entity, which a model scores


def asked_sides(examiner: Examiner) -> Tensor:
    """For each relation, the directed one that has fewer answers. Its triples are judged by it."""
    tails, heads = torch.from_numpy(examiner.patterns.roles.mean).chunk(2)
    return torch.arange(len(tails)) + len(tails) * (heads < tails)


def as_queries(triples: Tensor, sides: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    head, relation, tail = triples.T
    turned = sides[relation] != relation
    return torch.where(turned, tail, head), sides[relation], torch.where(turned, head, tail)


def as_triples(anchor: Tensor, relation: Tensor, candidates: Tensor, size: int) -> Tensor:
    """`[n, 3]`, for the real ones among `[b, m]` candidates. `size` is the number of relations."""
    row, column = (candidates != NONE).nonzero().T
    triples = torch.stack([anchor[row], relation[row] % size, candidates[row, column]], dim=1)
    return torch.where(relation[row, None] >= size, triples.flip(1), triples)


def _role_shares(examiner: Examiner, relation: int) -> Tensor:
    """For each entity, how often its best other role goes with a directed relation.

    It is 0 below `PLAUSIBLE`, and `PLAUSIBLE` for an entity that has the relation already.
    """
    graph, roles = examiner.facts.graph, examiner.patterns.roles
    entries = slice(*roles.first[relation : relation + 2])
    others = sorted(x for x in zip(roles.share[entries], roles.other[entries]) if x[0] >= PLAUSIBLE)
    shares = np.zeros(graph.num_nodes)
    for share, role in (*others, (PLAUSIBLE, relation)):
        groups = graph.by_relation[slice(*graph.first_of_relation[role : role + 2])]
        shares[graph.entity[groups]] = share
    return torch.from_numpy(shares)


def plausible_anchors(examiner: Examiner, relation: int) -> Tensor:
    """The sorted entities that have a directed relation, or a role that goes with it."""
    return _role_shares(examiner, relation).nonzero()[:, 0]


def _by_promise(examiner: Examiner, sides: Sequence[int]) -> tuple[Tensor, ...]:
    """All plausible anchors and relations, by falling role share. It is 1 for a filled slot."""
    found = [(torch.zeros(0, dtype=torch.long), torch.zeros(0, dtype=torch.long), torch.zeros(0))]
    for side in sides:
        shares = _role_shares(examiner, side).float()
        anchor = shares.nonzero()[:, 0]
        relation = torch.full_like(anchor, side)
        filled = examiner.facts.known.count(anchor, relation) > 0
        found.append((anchor, relation, shares[anchor].masked_fill(filled, 1)))
    anchor, relation, share = map(torch.cat, zip(*found))
    order = share.argsort(descending=True, stable=True)
    return anchor[order], relation[order], share[order]


def _fitting_queries(examiner: Examiner, valid: Tensor) -> tuple[Tensor, ...]:
    """Anchors, relations, and for how many of all plausible queries each stands."""
    sides, num_nodes = asked_sides(examiner), examiner.facts.graph.num_nodes
    effort = min(1, _FITTING_PAIRS / num_nodes / _UNANSWERED)
    anchor, relation, _ = as_queries(valid, sides)

    def interest(side: int) -> Tensor:
        """The best suggestions fill slots that are seldom empty, so those are drawn more often."""
        shares = _role_shares(examiner, side)
        return (shares > 0) + _EMPTY_SLOT * shares**3

    rate = effort * _UNANSWERED / sum(interest(x).sum() for x in sides.tolist())
    # A few senseless queries too, or the network would never learn what they look like.
    odd_rate = min(effort * _ODD / (num_nodes * len(sides)), rate)
    drawn = []
    for side in sides.tolist():
        chance = rate * interest(side)
        chance[anchor[relation == side]] = effort * _ANSWERED / max(len(valid), 1)
        plausible = chance > 0
        chosen = (torch.rand(num_nodes) < torch.where(plausible, chance, odd_rate)).nonzero()[:, 0]
        weight = 1 / torch.where(plausible, chance, rate)[chosen].clamp(max=1).float()
        drawn.append((chosen, torch.full_like(chosen, side), weight))
    return tuple(map(torch.cat, zip(*drawn)))


def fit_gaps(examiner: Examiner, valid: Tensor, absent: float) -> Committee:
    """Fits the log odds that a triple is true, given that `examiner`'s facts lack it.

    Such a triple is among the `valid` triples only some of the time: it may be a test triple, or
    one of the facts that the graph lacks.

    Args:
        absent: The share of the graph's facts that `examiner` does not have.
    """
    known = examiner.facts.known
    anchor, relation, weight = _fitting_queries(examiner, valid)
    random = torch.randint(known.num_nodes, (len(anchor), _RANDOM_CANDIDATES))
    random[known.contains(anchor[:, None], relation[:, None], random)] = NONE
    candidates, features, *_ = examiner.shortlists(anchor, relation, RIVALS, random)
    repeated = (candidates[:, :, None] == candidates[:, None]).tril(-1).any(dim=2)
    real = (candidates != NONE) & ~repeated
    held_out = KnownTriples(tuple(valid.T), known.num_nodes, known.num_relations)  # type: ignore[arg-type]
    truth = held_out.contains(anchor[:, None], relation[:, None], candidates).float()
    weights = real * (weight / weight.mean())[:, None]
    facts = len(known.keys) / 2 / (1 - absent)
    found_share = len(valid) / facts / (absent + LACKING / (1 - LACKING))

    def loss(network: Network, index: Tensor) -> Tensor:
        odds = network(features[index], relation[index])
        found, missed = F.logsigmoid(odds), (-found_share * odds.sigmoid()).log1p()
        return -(weights[index] * missed.lerp(found, truth[index])).sum() / len(index)

    steps = max(_EPOCHS * len(anchor) // _BATCH, LEAST_STEPS)
    networks = Committee.scaled_to(features[::5].flatten(0, 1), 2 * known.num_relations, _MEMBERS)
    for network in networks:
        torch.nn.init.constant_(network.last.bias, -5)
        fit(network, loss, len(anchor), _BATCH, steps, 6e-3)
    return networks


@dataclass
class Gaps:
    """Use it under `inference`.

    Attributes:
        examiner: Over every fact that is known.
        network: From `fit_gaps`.
        mirrors: Relations whose facts were held out together.
        regained: The share of the graph's facts that `examiner` has, and fitting did not.
        allowed: Says which of `[n, 3]` triples can be true at all, as by their types.
    """

    examiner: Examiner
    network: Committee
    mirrors: Sequence[Mirror]
    regained: float
    allowed: Callable[[Tensor], Tensor]

    def _chance(self, odds: Tensor, anchor: Tensor, relation: Tensor, answers: Tensor) -> Tensor:
        """For `[b, m]` answers. None is one of the regained facts, which lowers their odds."""
        lacking = LACKING / (1 - LACKING)
        chance = (odds + np.log(_CAUTION * lacking / (lacking + self.regained))).sigmoid()
        # Where few entities have two answers, the examples cannot show how seldom that is.
        graph, known = self.examiner.facts.graph, self.examiner.facts.known
        limit = torch.from_numpy(self.examiner.patterns.roles.several / SELDOM_TWO).float()
        for entity, role in ((anchor[:, None], relation), (answers, graph.inverse(relation))):
            filled = known.count(entity, role[:, None]) > 0
            chance = torch.where(filled, chance * limit[role, None].clamp(max=1), chance)
        # Of the mirrors that are missing, the graph lacks as many by chance as it does other facts.
        share = mirror_shares(self.mirrors, self.examiner.facts.known, anchor, relation, answers)
        return chance.maximum((lacking * share / (1 - share + 1e-9)).minimum(share))

    def probability(self, triples: Tensor) -> Tensor:
        queries = as_queries(triples, asked_sides(self.examiner))
        anchor, relation, answer = queries
        odds = log_odds(self.network, self.examiner.features(queries, RIVALS), relation)
        chance = self._chance(odds[:, None], anchor, relation, answer[:, None])[:, 0]
        return torch.where(
            self.examiner.facts.known.contains(*queries), 1, chance * self.allowed(triples)
        )

    def _suggestions(self, anchor: Tensor, relation: Tensor) -> tuple[Tensor, Tensor]:
        candidates, features, *_ = self.examiner.shortlists(anchor, relation, RIVALS)
        odds = self.network(features, relation)
        chance = self._chance(odds, anchor, relation, candidates)[candidates != NONE]
        triples = as_triples(anchor, relation, candidates, self.examiner.facts.known.num_relations)
        return triples, chance

    def _offer(self, leaders: Leaders, triples: Tensor, chance: Tensor) -> None:
        kept = self.allowed(triples) & (triples[:, 0] != triples[:, 2])
        leaders.add(triples[kept], chance[kept])

    def likeliest(self, relations: Sequence[int], k: int, each: int = 0) -> Leaders:
        """The best `k` new triples over all plausible queries, and `each` of every relation."""
        sides = asked_sides(self.examiner)[list(relations)].tolist()
        count = sum(len(plausible_anchors(self.examiner, x)) for x in sides)
        if (pairs := count * self.examiner.facts.graph.num_nodes) > MAX_PAIRS:
            raise InputError(
                f"That means scoring {pairs:,} pairs, and the limit is {MAX_PAIRS:,}. Ask for one "
                "relation or one entity, or give a file of queries."
            )

        anchor, relation, share = _by_promise(self.examiner, sides)
        leaders, size = Leaders(k, each), self.examiner.facts.known.num_relations
        for start in range(0, len(anchor), _ROUND):
            rows = torch.arange(start, min(start + _ROUND, len(anchor)))
            rows = rows[_SURPRISE * share[rows] >= leaders.floors(size)[relation[rows] % size]]
            rows = rows[anchor[rows].argsort(stable=True)]  # an anchor's paths are walked once
            for part in rows.split(QUERIES_AT_ONCE) if len(rows) else ():
                self._offer(leaders, *self._suggestions(anchor[part], relation[part]))
        return leaders

    def about(self, entity: int, as_head: bool, k: int) -> tuple[Tensor, Tensor]:
        """The best `k` new triples with an entity at one end, and their probabilities."""
        size = self.examiner.facts.known.num_relations
        relation = torch.arange(size) + (0 if as_head else size)
        anchor, graph = torch.full_like(relation, entity), self.examiner.facts.graph
        unfit = out_of_role(
            graph, self.examiner.patterns.roles, anchor[:, None].numpy(), relation.numpy()
        )
        triples, _ = self._suggestions(anchor[~unfit[:, 0]], relation[~unfit[:, 0]])
        leaders = Leaders(k)
        self._offer(leaders, triples, self.probability(triples))
        return leaders.best()
