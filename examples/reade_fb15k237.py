"""ReadE on FB15k-237, ranked with random ties as in its paper."""

import kgc_pyg
from kgc_pyg.datasets import FB15k237

run = kgc_pyg.train(FB15k237()[0], "reade")
print(run.evaluate(ties="random"))
