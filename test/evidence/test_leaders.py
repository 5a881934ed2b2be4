import pytest
import torch

from kgc_pyg.evidence.leaders import Leaders

#: The relation and the chance of each triple.
FOUND = [(1, 0.5), (0, 0.9), (2, 0.3), (1, 0.4), (0, 0.7), (1, 0.6), (0, 0.8), (2, 0.1), (3, 0.2)]


def leaders(k, each):
    kept = Leaders(k, each)
    for i, (relation, chance) in enumerate(FOUND):
        kept.add(torch.tensor([[i, relation, i]]), torch.tensor([chance]))
    return kept


def test_the_others_are_a_few_of_each_relation_that_the_best_lack():
    kept = leaders(3, each=2)
    assert kept.best()[0][:, 0].tolist() == [1, 6, 4]
    assert kept.others()[0][:, 0].tolist() == [5, 0, 2]
    assert kept.others()[1].tolist() == pytest.approx([0.6, 0.5, 0.3])


@pytest.mark.parametrize(
    ("k", "each", "floors"),
    [
        (3, 2, [0.7, 0.5, 0.3, 0.3, 0.3]),
        (4, 2, [0.6, 0.5, 0.1, 0, 0]),
        (3, 0, [0.7] * 5),
        (10, 0, [0] * 5),
    ],
)
def test_a_floor_is_the_least_chance_that_changes_a_list(k, each, floors):
    assert leaders(k, each).floors(5).tolist() == pytest.approx(floors)
