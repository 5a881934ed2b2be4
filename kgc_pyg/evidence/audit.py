"""Finding a graph's doubtful facts, each judged by rules and a network that have not seen it."""

from dataclasses import dataclass

import torch
from torch import Tensor

from kgc_pyg.data.draws import stable_numbers
from kgc_pyg.data.graph import KnowledgeGraph
from kgc_pyg.data.keys import pack, unpack
from kgc_pyg.data.known import KnownTriples
from kgc_pyg.errors import InputError
from kgc_pyg.evidence.examiner import Examiner
from kgc_pyg.evidence.explanations import Explainer, Reason
from kgc_pyg.evidence.fitting import without_some
from kgc_pyg.evidence.gaps import as_queries, as_triples, asked_sides
from kgc_pyg.evidence.judge import RIVALS, fit_judge, log_odds, senseless, two_sided
from kgc_pyg.evidence.network import Committee
from kgc_pyg.evidence.path_features import NONE
from kgc_pyg.evidence.wording import Wording
from kgc_pyg.nn import Scorer, scorer
from kgc_pyg.training.loop import Trainer
from kgc_pyg.training.prepare import prepare

MIN_FACTS = 100
_PARTS, _MODELS = 8, 4  # a model takes longer than mining, so each serves several parts
_EFFORT = 0.15
_MODEL, _QUICK = "complex", {"hidden_channels": 64, "batch_size": 1024, "negatives": 256}
_EPOCHS, _MOST_STEPS = 14, 3000
_TRIED, _REPLACEMENT_CONFIDENCE = 3, 0.25
_EXAMPLES = 4000  # true and false triples each, from one part


@dataclass
class Doubt:
    """Attributes:
    plausibility: The chance that the fact is real, if a made-up one were as likely beforehand.
    reasons: From the other facts, as `Explainer` gives them.
    replacement: A likelier triple with one end changed, and `replacement_reasons` for that.
    """

    triple: list[int]
    plausibility: float
    reasons: list[Reason]
    replacement: list[int] | None
    replacement_reasons: list[Reason]


@dataclass
class _Part:
    examiner: Examiner
    triples: Tensor
    features: Tensor
    examples: tuple[Tensor, Tensor, Tensor]  # features, relations and truth


def _swapped(triples: Tensor, among: Tensor) -> Tensor:
    """The triples with one end replaced by another of its relation: a frequent one, or any."""
    swapped, end = triples.clone(), 2 * (torch.rand(len(triples)) < 0.8).long()
    by_frequency = torch.rand(len(triples)) < 0.2
    for column in (0, 2):
        pairs = among[:, [1, column]]
        distinct = unpack(
            pack(pairs.unbind(1), [int(among.max()) + 1]).unique(), [int(among.max()) + 1]
        )
        every = pairs[pairs[:, 0].argsort(stable=True)].T.contiguous()
        for chosen, (relation, entity) in ((by_frequency, every), (~by_frequency, distinct)):
            rows = chosen & (end == column)
            low, high = (
                torch.searchsorted(relation, triples[rows, 1], right=x) for x in (False, True)
            )
            swapped[rows, column] = entity[low + torch.randint_like(low, 2**62) % (high - low)]
    return swapped


def _quick_model(graph: KnowledgeGraph, triples: Tensor) -> Scorer:
    """Small embeddings of some of the graph's facts."""
    part = KnowledgeGraph.from_triples({"train": triples}, graph.entity_names, graph.relation_names)
    steps = min(max(_EPOCHS * len(triples) // _QUICK["batch_size"], 30), _MOST_STEPS)
    model, recipe = prepare(part, _MODEL, settings={**_QUICK, "steps": steps})
    with torch.enable_grad():
        Trainer(model, part, recipe).fit()
    return scorer(model)


def _examined(examiner: Examiner, triples: Tensor, facts: Tensor, known: KnownTriples) -> _Part:
    """The evidence for `triples`, which `examiner` has not seen, and for some made-up ones."""
    sample = torch.randperm(len(triples))[:_EXAMPLES]
    false = _swapped(triples[sample], facts)
    false = torch.cat([false, senseless(examiner, triples[sample[::6]])])
    false = false[~known.contains(*false.T)]
    features = two_sided(examiner, torch.cat([triples, false]))
    rows = torch.cat([sample, torch.arange(len(triples), len(features))])
    examples = features[rows], torch.cat([triples, false])[rows, 1], rows < len(triples)
    return _Part(examiner, triples, features[: len(triples)], examples)


def audit(graph: KnowledgeGraph, wording: Wording, k: int, with_embeddings: bool) -> list[Doubt]:
    """The `k` most doubtful facts of any split. Use it with no gradients, and torch seeded."""
    facts = graph.rows("all")
    if len(facts) < MIN_FACTS:
        raise InputError(f"An audit needs {MIN_FACTS} facts, and this graph has {len(facts)}.")
    known = KnownTriples(graph.triples("all"), graph.num_nodes, graph.num_relations)
    # A fact's mirror may stay in sight: it is fair evidence that the fact was meant.
    numbers = stable_numbers(facts, graph.entity_names, graph.relation_names, 1, [])
    part_of, parts = (numbers * _PARTS).long(), []
    group_of = part_of * _MODELS // _PARTS
    for group in group_of.unique():
        model = _quick_model(graph, facts[group_of != group]) if with_embeddings else None
        for part in part_of[group_of == group].unique():
            examiner = Examiner(*without_some(graph, facts, part_of == part, _EFFORT), model)
            parts.append(_examined(examiner, facts[part_of == part], facts, known))

    judges = [
        fit_judge(*map(torch.cat, zip(*(x.examples for x in half))), graph.num_relations, 1)  # type: ignore[call-arg, arg-type]
        for half in (parts[1::2], parts[::2])
    ]
    odds = [log_odds(judges[i % 2], x.features, x.triples[:, 1]) for i, x in enumerate(parts)]
    limit = torch.cat(odds).kthvalue(min(k, len(facts))).values
    doubts = []
    for i, (part, own) in enumerate(zip(parts, odds)):
        rows = own <= limit
        doubts += _doubts(
            part.examiner, judges[i % 2], part.triples[rows], own[rows], known, wording
        )
    return sorted(doubts, key=lambda doubt: doubt.plausibility)[:k]


def _doubts(
    examiner: Examiner,
    judge: Committee,
    triples: Tensor,
    odds: Tensor,
    known: KnownTriples,
    wording: Wording,
) -> list[Doubt]:
    """The end that is replaced is the one that the other end says more about."""
    anchor, relation, _ = as_queries(triples, asked_sides(examiner))
    candidates = examiner.shortlists(anchor, relation, RIVALS).candidates
    candidates[known.contains(anchor[:, None], relation[:, None], candidates)] = NONE
    inverse = examiner.facts.graph.inverse(relation)
    candidates[known.count(candidates, inverse[:, None]) == 0] = NONE  # never such an answer
    others = as_triples(anchor, relation, candidates, known.num_relations)
    scores, position = torch.full(candidates.shape, -torch.inf), candidates.clone()
    scores[candidates != NONE] = log_odds(judge, two_sided(examiner, others), others[:, 1])
    position[candidates != NONE] = torch.arange(len(others))

    unsupported = "No rule leads from the other facts to this one."
    explain = Explainer(examiner.facts.graph, examiner.patterns, wording, unsupported)
    doubts = []
    for i, triple in enumerate(triples.tolist()):
        doubt = Doubt(triple, odds[i].double().sigmoid().item(), explain(triple, 1), None, [])
        # The likeliest of some poor candidates is no help, so it must have a rule behind it too.
        for column in scores[i].argsort(descending=True)[:_TRIED].tolist():
            if scores[i, column] > odds[i].clamp(min=0):
                other = others[position[i, column]].tolist()
                reasons = explain(other, 1)
                if len(reasons) == 1 and reasons[0].confidence >= _REPLACEMENT_CONFIDENCE:
                    doubt.replacement, doubt.replacement_reasons = other, reasons
                    break
        doubts.append(doubt)
    return doubts
