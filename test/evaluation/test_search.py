import pytest
import torch

from kgc_pyg.evaluation.search import largest


@pytest.mark.parametrize("columns", [10, 640, 647, 5003])
@pytest.mark.parametrize("distinct", [3, 10**6])
def test_the_largest_scores_are_those_of_topk(columns, distinct):
    scores = torch.randint(distinct, (40, columns)).float()
    scores[0, -10:] = 2e6  # in the columns that fill no group
    scores[1, :: columns // 8] = 2e6  # in one group
    scores[2, 4:] = -torch.inf
    values, found = largest(scores, 10)
    assert values.equal(scores.topk(10).values)
    assert values.equal(scores.gather(1, found))
    assert found.sort().values.diff().all()
