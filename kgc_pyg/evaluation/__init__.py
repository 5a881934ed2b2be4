"""Ranks, metrics and top-k search for any `KGEModel` or `Scorer`."""

from kgc_pyg.evaluation.evaluator import METRICS, TIE_RULES
from kgc_pyg.evaluation.metrics import evaluate, ranks
from kgc_pyg.evaluation.search import top_k
from kgc_pyg.evaluation.sweep import Sweep, inference

__all__ = ["METRICS", "TIE_RULES", "Sweep", "evaluate", "inference", "ranks", "top_k"]
