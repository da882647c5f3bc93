import numpy as np
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation, Slerp

from hebbfuse.core import rotations

A, B = Rotation.random(50, 1), Rotation.random(50, 2)
QA, QB = A.as_quat(scalar_first=True), B.as_quat(scalar_first=True)
VECTORS = np.random.default_rng(3).normal(size=(50, 3))


def assert_same(quaternions, rotation):
    assert_allclose(rotations.to_matrix(quaternions), rotation.as_matrix(), atol=1e-9)


def test_products_and_turned_vectors_agree_with_scipy():
    assert_same(rotations.multiply(QA, rotations.conjugate(QB)), A * B.inv())
    assert_allclose(rotations.rotate(QA, VECTORS), A.apply(VECTORS))
    assert_allclose(rotations.unrotate(QA[0], VECTORS), A[0].inv().apply(VECTORS))


def test_conversions_agree_with_scipy():
    assert_same(rotations.from_rotvec(A.as_rotvec()), A)
    assert_same(rotations.from_matrix(A.as_matrix()), A)
    assert_allclose(rotations.to_rotvec(QA), A.as_rotvec())
    assert_allclose(rotations.to_rotvec(rotations.from_rotvec([0, 0, 0])), 0)


def test_between_handles_opposite_directions():
    ends = np.vstack([-VECTORS[:25], VECTORS[:25]])
    turned = rotations.rotate(rotations.between(VECTORS, ends), VECTORS)
    assert_allclose(rotations.normalise(turned), rotations.normalise(ends), atol=1e-9)


def test_interpolation_agrees_with_scipy():
    known, wanted = np.arange(50.0), np.linspace(0, 49, 200)
    assert_same(rotations.interpolate(wanted, known, QA), Slerp(known, A)(wanted))


def test_accumulate_chains_body_steps():
    product = Rotation.identity()
    for index in range(50):
        product = product * A[index]
    assert_same(rotations.accumulate(QA)[-1], product)


def test_signed_orders_are_distinct_and_half_mirror():
    orders = rotations.signed_orders()
    assert len(np.unique(orders, axis=0)) == 48
    assert (np.linalg.det(orders) < 0).sum() == 24
    assert_allclose(orders[0], np.eye(3))
