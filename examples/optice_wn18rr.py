"""OpticE on WN18RR, with metrics by relation."""

import kgc_pyg
from kgc_pyg.datasets import WN18RR

run = kgc_pyg.train(WN18RR()[0], "optice", max_minutes=5)
print(run.metrics["test"])
for relation, metrics in run.evaluate(by="relation")["by_relation"].items():
    print(f"{relation}: {metrics['mrr']:.3f}")
