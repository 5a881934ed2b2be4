"""OpticE on UMLS, and an answer by name."""

import kgc_pyg
from kgc_pyg.datasets import UMLS

run = kgc_pyg.train(UMLS()[0], "optice")
print(run.metrics["test"])
print(run.predict(head="virus", relation="causes", k=5, include_known=True))
