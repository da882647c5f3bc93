import numpy as np
from numpy import nan

from hebbfuse.core.series import block_means, means_between


def test_block_means_pass_over_missing_values():
    values = np.array([[1, 2], [3, nan], [nan, 5], [nan, 7], [9, np.inf]])
    np.testing.assert_equal(block_means(values, np.array([0, 2, 4])), [[2, 2], [nan, 6], [9, nan]])


def test_means_between_edges_leave_out_both_ends():
    assert means_between(np.arange(10), np.array([2, 4, 7])).tolist() == [2.5, 5]


@pytest.mark.parametrize("count", [1, 2, 7, 1000])
def test_quantiles_are_numpys(count):
    values, shares = np.random.default_rng(count).normal(size=count), (0, 0.02, 0.5, 0.9, 1)
    np.testing.assert_allclose(series.quantiles(values, *shares), np.quantile(values, shares), atol=1e-12)
