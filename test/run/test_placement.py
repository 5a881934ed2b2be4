import pytest
import torch

import kgc_pyg
from kgc_pyg.data.vocabulary import Vocabulary


@pytest.mark.parametrize("model", ["optice", "complex"])
def test_placed_entities_get_about_their_share_of_old_queries(model, demo):
    rows, frame = demo.rows(), Vocabulary(demo).frame
    degree = rows[:, ::2].flatten().bincount()
    new = (torch.rand(demo.num_nodes) < 0.05) & (degree <= degree.median())
    count = new[rows[:, ::2]].sum(dim=1)
    settings = {"steps": 150, "hidden_channels": 32, "batch_size": 512}
    old = kgc_pyg.train(kgc_pyg.read(frame(rows[count == 0]), holdout=0), model, settings=settings)
    run = old.add_entities(frame(rows[count == 1]))
    asked = frame(rows[count == 0][::5])
    top = run.predict(queries=asked.assign(head="").drop_duplicates())
    share = 1 - top["head"].isin(old.graph.entity_names).mean()
    assert 0 < share < 2 * (1 - old.graph.num_nodes / run.graph.num_nodes)
