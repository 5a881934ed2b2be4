"""Fitting the evidence: mining, practice on hidden training facts, and the validation split."""

import copy
import time
from collections.abc import Callable, Iterator
from dataclasses import replace

import torch
from torch import Tensor

from kgc_pyg.data.draws import stable_numbers
from kgc_pyg.data.graph import KnowledgeGraph, Triples
from kgc_pyg.data.mirrors import mirrored_relations
from kgc_pyg.evidence.budget import Budget
from kgc_pyg.evidence.examiner import Examiner, Facts, Size
from kgc_pyg.evidence.examples import Examples
from kgc_pyg.evidence.features import FEATURES, columns_of
from kgc_pyg.evidence.fitted import WITH_MODEL, WITHOUT_MODEL, Evidence, Start
from kgc_pyg.evidence.gaps import fit_gaps
from kgc_pyg.evidence.mirrors import mirror_shares, mirrors_first
from kgc_pyg.evidence.network import Committee, Network
from kgc_pyg.evidence.patterns import Patterns
from kgc_pyg.evidence.ranker import FOLDS, fold_of, rank
from kgc_pyg.evidence.scorer import Ranked
from kgc_pyg.nn.scoring import Scorer

MIN_VALIDATION = 30  # triples
_PARTS = 8  # of the training facts, of which one is hidden at a time
_NEWCOMERS = 0.015
# The size of the shortlists, the share of a time limit, and the most queries.
_PRACTICE_FOR_MODEL, _PRACTICE_ALONE = (Size(16, 48), 0.4, 40_000), (WITHOUT_MODEL, 0.6, 15_000)
# Practice mines again. Begun after this share of a limit, it would crowd out the validation split.
_LATEST_PRACTICE = 0.2
_VALIDATION_QUERIES = 24_000


def mined_evidence(graph: KnowledgeGraph, facts: Facts, effort: float = 1.0) -> Evidence:
    """The patterns of the training `facts`, with nothing fitted yet."""
    return Evidence(Patterns.mined(facts.graph, effort), mirrored_relations(graph.rows("train")))


def without_some(
    graph: KnowledgeGraph, triples: Tensor, hidden: Tensor, effort: float = 1.0
) -> tuple[Facts, Patterns]:
    """The triples that are not `hidden`, and their patterns, mined afresh."""
    facts = Facts(_columns(triples[~hidden]), graph.num_nodes, graph.num_relations)
    return facts, Patterns.mined(facts.graph, effort)


def _columns(rows: Tensor) -> Triples:
    head, relation, tail = rows.T.contiguous()
    return head, relation, tail


def fit_evidence(
    graph: KnowledgeGraph,
    model: Scorer | None,
    seconds: float | None = None,
    show: Callable[[str], None] = lambda _: None,
    start: Start | None = None,
    without: tuple[str, ...] = (),
) -> Evidence:
    """Use it under `inference`, with torch seeded. The test split plays no part.

    Args:
        model: The scorer to improve on. Its own training facts are too easy to learn from, so the
            ranker is fitted on the validation split. With none, the training facts are enough.
        seconds: The time to stay within.
        show: Is told what each step is.
        start: From the run of an earlier form of the graph, in place of the longest steps.
        without: Groups of features that the ranker must not see, for an ablation.
    """
    budget = Budget.of(graph, seconds)
    if start is not None:  # so that the features mean what they did
        budget.effort = min(budget.effort, start.report["effort"])
    show("mining rules")
    facts = Facts(graph.triples("train"), graph.num_nodes, graph.num_relations)
    evidence = mined_evidence(graph, facts, budget.effort)
    evidence.report["effort"] = budget.effort
    evidence.size = WITHOUT_MODEL if model is None else WITH_MODEL
    if model is not None and len(graph.valid_triples) < MIN_VALIDATION:
        evidence.report["unused"] = f"it needs {MIN_VALIDATION} validation triples to learn from"
        return evidence

    examiner = Examiner(facts, evidence.patterns, model)
    blind = [column for group in without for column in columns_of(group)]
    network = None
    if start is not None and start.practised:
        network = next(iter(start.practised))
    elif model is None or (budget.ample and start is None and budget.before(_LATEST_PRACTICE)):
        show("practising on hidden training facts")
        network = _practised(graph, evidence, model is not None, blind, budget)
    evidence.practised.extend([] if network is None else [copy.deepcopy(network)])
    if model is not None:
        show("learning from the validation split")
        _learn_from_validation(graph, evidence, examiner, network, blind, budget)
    elif network is not None:
        evidence.ranker.append(network)
    else:
        evidence.report["unused"] = "no hidden fact could be found again from the others"
    if start is not None and start.gaps:
        evidence.gaps = start.gaps
        evidence.report |= {key: x for key, x in start.report.items() if key.startswith("gaps")}
    elif budget.ample and budget.before(0.85):
        show("fitting probabilities")
        evidence = with_gaps(graph, evidence, examiner)
    return evidence


def with_gaps(graph: KnowledgeGraph, evidence: Evidence, examiner: Examiner) -> Evidence:
    """Adds the networks that give probabilities. `examiner` has the training facts.

    With too few validation triples, some training facts are hidden in their place. A model has
    seen those, so it then plays no part.
    """
    hidden, with_model = graph.valid_triples, len(graph.valid_triples) >= MIN_VALIDATION
    absent = 2 * len(hidden) / (graph.num_edges + 2 * len(hidden))  # as many for testing
    if not with_model:
        triples = graph.rows("train")
        chosen = _fold_numbers(graph, evidence) < 1 / _PARTS
        chosen &= not chosen.all()
        hidden, absent = triples[chosen], chosen.float().mean().item()
        examiner = Examiner(*without_some(graph, triples, chosen), None)
    report = evidence.report | {"gaps_use_model": with_model, "gaps_absent": absent}
    return replace(evidence, gaps=fit_gaps(examiner, hidden, absent), report=report)


def _fold_numbers(graph: KnowledgeGraph, evidence: Evidence) -> Tensor:
    """A random number for each training fact. Mirrors share one if they do so in the split."""
    names, seed = (graph.entity_names, graph.relation_names), int(torch.randint(1, 2**31, ()))
    mirrors = evidence.mirrors if _holds_mirrors_together(graph) else []
    return stable_numbers(graph.rows("train"), *names, seed, mirrors)


def _holds_mirrors_together(graph: KnowledgeGraph) -> bool:
    return getattr(graph, "reading", {}).get("split", {}).get("kind") == "made"


def _practice_batches(
    graph: KnowledgeGraph, evidence: Evidence, size: Size, most: int, effort: float, deadline: float
) -> Iterator[Examples]:
    """Up to `most` queries, from one hidden part of the training facts after another."""
    triples, numbers, left = graph.rows("train"), _fold_numbers(graph, evidence), most
    for part in range(_PARTS):
        # A few entities lose most of their facts, so that the ranker has met newcomers too.
        newcomer = (torch.rand(graph.num_nodes) < _NEWCOMERS)[triples[:, ::2]].any(dim=1)
        place = (numbers * _PARTS - part) % _PARTS
        hidden = place < torch.where(newcomer, 0.75 * _PARTS, 1)
        if hidden.all() or not hidden.any():
            continue
        examiner, before = Examiner(*without_some(graph, triples, hidden, effort), None), left
        for batch in Examples.batches(examiner, _columns(triples[hidden]), size, left, deadline):
            left -= len(batch.anchor)
            yield batch
        # Mining again must be worth a whole part's examples.
        if left < before - left or time.perf_counter() > deadline:
            break


def _practised(
    graph: KnowledgeGraph, evidence: Evidence, for_model: bool, blind: list[int], budget: Budget
) -> Network | None:
    """A network fitted on hidden training facts, which needs no model and no validation split."""
    size, share, most = _PRACTICE_FOR_MODEL if for_model else _PRACTICE_ALONE
    most, deadline = round(budget.effort * most), budget.deadline(share)
    batches = _practice_batches(graph, evidence, size, most, budget.effort, deadline)
    examples = Examples.joined(batches, most)
    if examples is None:
        return None
    network = Network(len(FEATURES), 2 * graph.num_relations)
    network.standardise(examples.sample())
    network.spread[blind + (columns_of("model") if for_model else [])] = torch.inf
    examples.teach(network, examples.hidden > 0, 2 if for_model else 3, 8e-3)
    evidence.report["practice_queries"] = len(examples.anchor)
    return network


def _learn_from_validation(
    graph: KnowledgeGraph,
    evidence: Evidence,
    examiner: Examiner,
    practised: Network | None,
    blind: list[int],
    budget: Budget,
) -> None:
    """Gives `evidence` a ranker, if one beats the model on queries that it was not fitted on."""
    valid, deadline = graph.triples("valid"), budget.deadline(0.6)
    batches = Examples.batches(examiner, valid, evidence.size, _VALIDATION_QUERIES, deadline)
    examples = Examples.joined(batches, _VALIDATION_QUERIES)
    if examples is None:
        evidence.report["unused"] = "no validation triple's answer was on its shortlist"
        return
    first = practised or Network(len(FEATURES), 2 * graph.num_relations)
    if practised is None:
        first.standardise(examples.sample())
    else:
        first.admit(examples.sample(), columns_of("model"))
    first.spread[blind] = torch.inf
    ranker = Committee(copy.deepcopy(first) for _ in range(FOLDS))
    query = examples.anchor, examples.relation
    epochs, rate = 2 + 2 * budget.effort, 8e-3 if practised is None else 3e-3
    for i, network in enumerate(ranker):
        seconds = (budget.deadline(0.95) - time.perf_counter()) / (FOLDS - i)
        if practised is not None:
            examples.teach(network, fold_of(*query) != i, epochs, rate, seconds)
        else:
            examples.teach_quickly(network, fold_of(*query) != i, epochs, evidence.size, seconds)

    scores = rank(ranker, *query, examples.candidates, examples.features, out_of_fold=True)
    alone, ranked = examples.mrr(examples.scores), examples.mrr(scores)
    if not _holds_mirrors_together(graph):  # a benchmark may never ask for a missing mirror
        shares = mirror_shares(evidence.mirrors, examiner.facts.known, *query, examples.candidates)
        if examples.mrr(mirrors_first(scores, shares)) < ranked - 0.001:
            evidence.mirrors = []
    evidence.report["validation_queries"] = len(examples.anchor)
    if ranked > alone:
        evidence.ranker = ranker
        keys, order = examiner.facts.known.key(*query).sort()
        evidence.validation = Ranked(
            keys, *(x[order] for x in (examples.candidates, scores, examples.cut))
        )
    else:
        evidence.report["unused"] = "it did not beat the model alone on the validation split"
