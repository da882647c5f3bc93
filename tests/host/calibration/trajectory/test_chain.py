import numpy as np
import pytest
from numpy.testing import assert_allclose

from hebbfuse.calibration.trajectory.chain import Chain, SparseRows
from hebbfuse.calibration.trajectory.evidence import best_change

STEPS, ROWS, SIZE, CONSTANTS = 9, 7, 3, 2
EQUATIONS = np.random.default_rng(0).normal(size=(STEPS, ROWS, 2 * SIZE + CONSTANTS + 1))
EQUATIONS *= np.random.default_rng(1).random(EQUATIONS.shape[1:]) < 0.7
DAMPING = np.full(SIZE, 0.01)


def chain_of(fold_ends):
    """With the entries in no order, and each row's weight kept apart."""
    random = np.random.default_rng(2)
    rows, columns = np.unravel_index(random.permutation(EQUATIONS[0].size), EQUATIONS[0].shape)
    weights = random.uniform(0.5, 2, (STEPS, ROWS))
    values = np.ascontiguousarray((EQUATIONS / weights[..., None])[:, rows, columns])
    return Chain(SparseRows.of(values, weights, rows, columns), CONSTANTS, DAMPING, np.array(fold_ends))


def dense(steps):
    """The same problem as one matrix: [knots, constants, residual], with the damping as further rows."""
    knots = (steps + 1) * SIZE
    matrix = np.zeros((steps * ROWS + knots, knots + CONSTANTS + 1))
    for k in range(steps):
        matrix[k * ROWS : (k + 1) * ROWS, k * SIZE : (k + 2) * SIZE] = EQUATIONS[k, :, : 2 * SIZE]
        matrix[k * ROWS : (k + 1) * ROWS, knots:] = EQUATIONS[k, :, 2 * SIZE :]
    matrix[steps * ROWS :, :knots] = 0.1 * np.eye(knots)
    return matrix, knots


def test_the_chain_solves_what_dense_least_squares_does():
    matrix, knots = dense(STEPS)
    expected = np.linalg.lstsq(matrix[:, :-1], -matrix[:, -1])[0]
    chain = chain_of([STEPS])
    change = best_change(chain.folds[0], np.zeros(CONSTANTS), np.full(CONSTANTS, 1e6))
    solution = chain.solve(change)
    covariance = np.linalg.inv(matrix[:, :knots].T @ matrix[:, :knots])
    rows = matrix[: STEPS * ROWS]
    assert_allclose(np.append(solution.change, change), expected, atol=1e-9)
    assert_allclose(solution.variance.ravel(), np.diag(covariance))
    assert_allclose(solution.residual.ravel(), rows @ np.append(expected, 1), atol=1e-9)
    assert_allclose(solution.redundancy.ravel(), 1 - np.diag(rows[:, :knots] @ covariance @ rows[:, :knots].T))


def test_the_first_fold_is_the_cost_of_its_steps_alone():
    matrix, knots = dense(4)
    constants = np.array([0.3, -0.7, 1.0])
    cost = np.linalg.lstsq(matrix[:, :knots], matrix[:, knots:] @ constants)[1][0]
    folds = chain_of([4, STEPS]).folds
    assert constants @ folds[0] @ constants == pytest.approx(cost)
