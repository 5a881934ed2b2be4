"""OpticE on FB15k-237, with metrics by relation category and an answer by label."""

import kgc_pyg
from kgc_pyg.datasets import FB15k237

run = kgc_pyg.train(FB15k237()[0], "optice", max_minutes=5)
print(run.metrics["test"])
for category, metrics in run.evaluate(by="category")["by_category"].items():
    print(f"{category}: heads {metrics['head']['mrr']:.3f}, tails {metrics['tail']['mrr']:.3f}")
answers = run.predict("Albert Einstein", "/people/person/profession", k=5, labels=True)
print(answers[["tail_label", "score"]])
