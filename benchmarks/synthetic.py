"""Generated graphs of any size, with structure that a model can learn.

python benchmarks/synthetic.py ENTITIES FILE.tsv
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

COMMUNITY = 20


def generate(entities: int, relations: int = 20, hubs: float = 0.1, seed: int = 0) -> pd.DataFrame:
    """Five distinct triples for each entity.

    Entities form hidden communities of twenty. Most relations lead to a random member of the
    head's community or of its partner community. The share `hubs` of the triples lead to a hub
    that the community and the relation decide, drawn from a Zipf law.
    """
    rng, size = np.random.default_rng(seed), int(5.4 * entities)
    head = np.concatenate([np.arange(entities), rng.integers(entities, size=size - entities)])
    community = head // COMMUNITY
    hub_relations = max(round(hubs * relations), 1)
    relation = rng.integers(relations, size=size)
    target = np.where(relation % 2, community ^ 1, community)
    tail = (target * COMMUNITY + rng.integers(COMMUNITY, size=size)) % entities
    hub = rng.zipf(1.5, size=entities) * 7919 % entities
    tail = np.where(
        relation < hub_relations, hub[(community * hub_relations + relation) % entities], tail
    )

    rows = pd.DataFrame({"head": head, "relation": relation, "tail": tail}).drop_duplicates()
    rows = rows[: 5 * entities].sample(frac=1, random_state=seed)
    names = pd.array([f"e{i}" for i in rng.permutation(entities)], dtype="string")
    return pd.DataFrame(
        {
            "head": names[rows["head"].to_numpy()],
            "relation": "r" + rows["relation"].astype("string").array,
            "tail": names[rows["tail"].to_numpy()],
        }
    )


def write(path: Path, entities: int, relations: int = 20) -> Path:
    generate(entities, relations).to_csv(path, sep="\t", header=False, index=False)
    return path


if __name__ == "__main__":
    write(Path(sys.argv[2]), int(sys.argv[1]))
