"""A run's doubtful facts, by name."""

import pandas as pd
import torch

from kgc_pyg.data.graph import KnowledgeGraph
from kgc_pyg.data.vocabulary import Vocabulary
from kgc_pyg.evidence.audit import audit
from kgc_pyg.evidence.wording import Wording
from kgc_pyg.run.answering.reasoning import as_rows
from kgc_pyg.training.loop import seeded


def doubtful_facts(
    graph: KnowledgeGraph, names: Vocabulary, k: int, labels: bool, with_embeddings: bool
) -> pd.DataFrame:
    wording = Wording((labels and names.labels) or graph.entity_names, graph.relation_names)
    with torch.no_grad(), seeded(torch.device("cpu"), 0):
        doubts = audit(graph, wording, k, with_embeddings)
    frame = names.frame(torch.tensor([doubt.triple for doubt in doubts]), labels)
    frame.insert(3, "plausibility", [doubt.plausibility for doubt in doubts])
    others = [x.replacement and wording.fact(*x.replacement) for x in doubts]
    return frame.assign(
        reasons=[as_rows(doubt.reasons) for doubt in doubts],
        replacement=pd.Series(others, dtype=object),
        replacement_reasons=[as_rows(doubt.replacement_reasons) for doubt in doubts],
    )
