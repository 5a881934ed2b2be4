"""ReadE on UMLS, ranked with random ties as in its paper."""

import kgc_pyg
from kgc_pyg.datasets import UMLS

run = kgc_pyg.train(UMLS()[0], "reade")
print(run.evaluate(ties="random"))
