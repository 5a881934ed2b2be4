"""Making each query's shortlist, and gathering the evidence for the candidates on it."""

from functools import partial
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from kgc_pyg.compiled import in_threads
from kgc_pyg.data.graph import Triples
from kgc_pyg.data.keys import pack, places, unpack
from kgc_pyg.data.known import KnownTriples
from kgc_pyg.evaluation.search import top_k
from kgc_pyg.evaluation.sweep import Sweep
from kgc_pyg.evidence.adjacency import Adjacency
from kgc_pyg.evidence.constant_features import constant_features
from kgc_pyg.evidence.features import COUNTED, FEATURES, model_features, scaled
from kgc_pyg.evidence.path_features import NONE, PATH_FEATURES, path_features
from kgc_pyg.evidence.paths import Paths
from kgc_pyg.evidence.patterns import Patterns
from kgc_pyg.evidence.prior import RolePrior
from kgc_pyg.evidence.roles import role_features
from kgc_pyg.evidence.team import in_processes
from kgc_pyg.nn.scoring import Scorer

QUERIES_AT_ONCE = 1024
_QUERIES_OF_A_THREAD = 64
_KNOWN_ANSWERS = 8  # whose scores show what a true answer gets
_ASKED_AT_ONCE = 8  # the most triples of one query that share a shortlist
_CACHE_BYTES = 2**31


class Size(NamedTuple):
    """How many candidates of a shortlist come from the model, and how many from the rules."""

    model: int
    rules: int


class Shortlists(NamedTuple):
    """Attributes:
    candidates: `[b, n]` entities, padded with `NONE`. None is a known answer.
    features: `[b, n, FEATURES]`.
    scores: `[b, n]`, the model's.
    cut: `[b]`, its best score for an entity that it does not put forward.
    """

    candidates: Tensor
    features: Tensor
    scores: Tensor
    cut: Tensor


class Facts:
    """The facts that count as evidence, indexed for filtering and for walking."""

    def __init__(self, triples: Triples, num_nodes: int, num_relations: int) -> None:
        head, relation, tail = (x.cpu() for x in triples)
        self.known = KnownTriples((head, relation, tail), num_nodes, num_relations)
        self.graph = Adjacency.of(self.known)
        #: For each directed relation, whether it ever links an entity to itself.
        self.loops = (relation[head == tail].bincount(minlength=num_relations) > 0).repeat(2)

    def some_answers(self, anchor: Tensor, relation: Tensor, most: int) -> Tensor:
        """`[b, most]` known answers, evenly spaced among all, and padded with `NONE`."""
        known, place = self.known, torch.arange(most)
        start = torch.searchsorted(known.keys, known.key(anchor, relation))[:, None]
        count = known.count(anchor, relation)[:, None]
        position = (start + place * count.clamp(min=most) // most).clamp(max=len(known.keys) - 1)
        return torch.where(place < count, known.keys[position] % known.num_nodes, NONE)


class Examiner:
    """Use it under `inference`. It takes and gives tensors on the CPU.

    Args:
        model: The scorer that puts candidates forward. With none, their roles do.
    """

    def __init__(self, facts: Facts, patterns: Patterns, model: Scorer | None) -> None:
        self.facts, self.patterns = facts, patterns
        self.model = RolePrior(facts.graph, patterns.roles) if model is None else model
        self.sweep = Sweep(self.model, cache_bytes=_CACHE_BYTES)
        self.known = facts.known.to(self.sweep.device)

    def __reduce__(self) -> tuple[type, tuple]:
        """Another process prepares its own candidates."""
        model = None if isinstance(self.model, RolePrior) else self.model
        return Examiner, (self.facts, self.patterns, model)

    def shortlists(
        self, anchor: Tensor, relation: Tensor, size: Size, asked: Tensor | None = None
    ) -> Shortlists:
        """`asked` adds `[b, m]` candidates after the shortlist, and changes nothing on it."""
        asked = anchor.new_zeros(len(anchor), 0) if asked is None else asked
        order = anchor.argsort(stable=True)  # queries with one anchor share its paths
        width = sum(size) + asked.size(1)
        out = Shortlists(
            anchor.new_empty(len(anchor), width),
            torch.empty(len(anchor), width, len(FEATURES), dtype=torch.half),
            torch.empty(len(anchor), width),
            torch.empty(len(anchor)),
        )
        for rows in order.split(QUERIES_AT_ONCE) if len(order) else ():
            job = partial(Examiner._lists, size=size)
            parts = in_processes(job, self, anchor[rows], relation[rows], asked[rows])
            for part, place in zip(parts, rows.split([len(x.cut) for x in parts])):
                for whole, values in zip(out, part):
                    whole.index_copy_(0, place, values)
        return out

    def _best(self, anchor: Tensor, relation: Tensor, k: int) -> tuple[Tensor, Tensor, Tensor]:
        """The model's `k` best new answers, their scores, and the next score.

        Entities that tie at the cut are all left out, so that their ids decide nothing.
        """
        scores, found = top_k(self.sweep, anchor, relation, (k + 2) * (k > 0), self.known)
        scores[(found == anchor[:, None]) & ~self.facts.loops[relation, None]] = -torch.inf
        missing = (0, k + 2 - scores.size(1))
        scores, order = F.pad(scores, missing, value=-torch.inf).topk(k + 1)
        found = F.pad(found, missing).gather(1, order)[:, :k]
        return found.masked_fill(scores[:, :k] <= scores[:, k:], NONE), scores[:, :k], scores[:, k:]

    def _lists(self, anchor: Tensor, relation: Tensor, asked: Tensor, size: Size) -> Shortlists:
        best, top, cut = self._best(anchor, relation, size.model)
        candidates = torch.cat([best, best.new_full((len(best), size.rules), NONE), asked], dim=1)
        graph, rules, roles = self.facts.graph, self.patterns.rules, self.patterns.roles

        query = anchor.numpy(), relation.numpy(), candidates.numpy()
        counted = np.empty((*candidates.shape, len(COUNTED)), np.float32)
        by_relation = relation.argsort(stable=True).numpy()

        def follow_paths(rows: slice) -> None:
            own = (x[rows] for x in query)
            found = path_features(graph, rules, Paths.empty(), *own, size.model, sum(size))
            counted[rows, :, : len(PATH_FEATURES)] = found

        def count_peers(part: slice) -> None:
            anchors, relations, listed = (x[by_relation[part]] for x in query)
            constants = constant_features(graph, anchors, relations, listed)
            found = [constants, role_features(graph, roles, anchors, relations, listed)]
            counted[by_relation[part], :, len(PATH_FEATURES) :] = np.concatenate(found, axis=-1)

        for job in (follow_paths, count_peers):
            in_threads(job, len(anchor), _QUERIES_OF_A_THREAD)

        known = self.facts.some_answers(anchor, relation, _KNOWN_ANSWERS)
        others, device = torch.cat([candidates[:, size.model :], known], dim=1), self.sweep.device
        prepared = self.sweep.queries(anchor.to(device), relation.to(device))
        scores = self.model.listed(prepared, others.clamp(min=0).to(device)).float().cpu()
        scores, of_known = torch.cat([top, scores], dim=1).tensor_split([-_KNOWN_ANSWERS], dim=1)
        scores = scores.masked_fill(candidates == NONE, -torch.inf)
        model = model_features(scores, top, cut, of_known.masked_fill(known == NONE, -torch.inf))
        # Piece by piece, so that each stays in the cache.
        pieces = zip(*(x.split(_QUERIES_OF_A_THREAD) for x in (torch.from_numpy(counted), model)))
        features = torch.cat([scaled(own, of_model, sum(size)) for own, of_model in pieces])
        return Shortlists(candidates, features, scores, cut[:, 0].nan_to_num(neginf=0))

    def features(self, queries: Triples, size: Size) -> Tensor:
        """`[n, FEATURES]` of each anchor, directed relation and answer, beside its shortlist."""
        sizes = [self.facts.graph.num_directed]
        keys, order = pack(queries[:2], sizes).sort()
        column = places(keys) % _ASKED_AT_ONCE
        starts = column == 0
        row, (anchor, relation) = starts.cumsum(0) - 1, unpack(keys[starts], sizes)
        asked = anchor.new_full((len(anchor), _ASKED_AT_ONCE), NONE)
        asked[row, column] = answer = queries[2][order]

        out = torch.empty(len(keys), len(FEATURES), dtype=torch.half)
        for start in range(0, len(anchor), QUERIES_AT_ONCE):
            rows = slice(start, start + QUERIES_AT_ONCE)
            lists = self.shortlists(anchor[rows], relation[rows], size, asked[rows])
            mine = slice(*torch.searchsorted(row, torch.tensor([rows.start, rows.stop])).tolist())
            own = row[mine] - start
            first = (lists.candidates[own] == answer[mine, None]).int().argmax(dim=1)
            out[order[mine]] = lists.features[own, first]
        return out
