"""What sharing negatives does to OpticE's validation MRR on UMLS, at equal steps."""

from harness import report

import kgc_pyg
from kgc_pyg.datasets import UMLS

graph = UMLS()[0]
for group_size in (1, 32, 512):
    # Fewer negatives than entities, or every triple would meet all of them.
    settings = {"steps": 500, "batch_size": 512, "negatives": 32, "group_size": group_size}
    runs = [
        kgc_pyg.train(graph, "optice", settings=settings, seed=seed, test=False, progress=False)
        for seed in range(3)
    ]
    report("sharing", {f"g={group_size}": {"valid_mrr": [r.metrics["valid"]["mrr"] for r in runs]}})
