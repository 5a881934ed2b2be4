import pytest
import torch
from cases import Lookup, plain_ranks, random_graph
from torch_geometric.nn import KGEModel

import kgc_pyg
from kgc_pyg import InputError

GRAPH = random_graph()
QUICK = {"settings": {"steps": 3}, "progress": False, "device": "cpu"}


class NoParameters(KGEModel):
    def __init__(self):
        super().__init__(30, 4, 1)
        del self.node_emb, self.rel_emb

    def forward(self, head_index, rel_type, tail_index):
        return ((head_index + rel_type - tail_index) % 7).float()


class NoEntityTable(KGEModel):
    def __init__(self):
        super().__init__(30, 4, 2)
        del self.node_emb

    def forward(self, head_index, rel_type, tail_index):
        ends = torch.stack([head_index, tail_index], dim=-1).float().sin()
        return (self.rel_emb(rel_type) * ends).sum(dim=-1)


def assert_whole(run, folder, instances, exported):
    """It ranks as its `forward` does, and is saved, loaded, asked and exported."""
    assert run.metrics["test"]["mr"] == pytest.approx(plain_ranks(run.model, GRAPH).mean().item())
    run.save(folder / "run")
    loaded = kgc_pyg.load(folder / "run", model=instances)
    assert loaded.evaluate() == run.metrics["test"]
    answers = loaded.predict("e1", "r2", k=3, probability=True)
    assert len(answers) == 3 and answers.equals(run.predict("e1", "r2", k=3, probability=True))
    assert [path.stem for path in loaded.export(folder / "vectors")] == exported


@pytest.mark.parametrize(("cls", "exported"), [(NoParameters, []), (NoEntityTable, ["relations"])])
def test_a_model_that_lacks_the_usual_parts_makes_a_whole_run(cls, exported, tmp_path):
    run = kgc_pyg.train(GRAPH, cls(), out=tmp_path / "trained", **QUICK)
    assert_whole(run, tmp_path, cls(), exported)
    with pytest.raises(InputError, match="no table"):
        run.embeddings()


def test_an_ensemble_takes_a_users_own_models(tmp_path):
    models = Lookup(torch.randn(30, 4, 30)), "complex", NoParameters()
    run = kgc_pyg.ensemble([kgc_pyg.train(GRAPH, model, **QUICK) for model in models])
    instances = [Lookup(torch.zeros(30, 4, 30)), NoParameters()]
    assert_whole(run, tmp_path, instances, ["entities", "relations"])
    with pytest.raises(InputError, match=r"\(Lookup, NoParameters\).*model=\[an_instance"):
        kgc_pyg.load(tmp_path / "run")
