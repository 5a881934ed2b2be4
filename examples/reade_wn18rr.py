"""ReadE on WN18RR, ranked with random ties as in its paper."""

import kgc_pyg
from kgc_pyg.datasets import WN18RR

run = kgc_pyg.train(WN18RR()[0], "reade")
print(run.evaluate(ties="random"))
