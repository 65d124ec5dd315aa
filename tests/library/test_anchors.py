import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from benchmarks import ridges
from ridgeprobe import InvalidInput
from ridgeprobe.anchors import anchor_inputs, convex_coefficients, fast_anchor_words, robustness
from ridgeprobe.problem.ball import on_sphere
from ridgeprobe.subspace.rank import principal


def test_the_triangle():
    vertices = np.eye(3)
    points = np.array([[0.2, 0.3, 0.5], *vertices, [0.5, 0.5, 0]])
    assert sorted(fast_anchor_words(points, 3)) == [1, 2, 3]
    assert convex_coefficients(points, vertices) == pytest.approx(points)
    assert robustness(vertices) == pytest.approx(np.sqrt(1.5))


def test_a_point_outside_gets_its_nearest_mixture():
    found = convex_coefficients([[1, 1], [5, -1]], [[0, 0], [1, 0], [0, 1]])
    assert found == pytest.approx(np.array([[0, 0.5, 0.5], [0, 1, 0]]))


@given(st.integers(0, 10_000), st.integers(2, 8))
def test_anchors_of_a_perturbed_simplex_cover_its_vertices(seed, count):
    """Arora et al.: where 20Kε/γ² < γ, each vertex is O(ε/γ)-covered by an anchor."""
    rng = np.random.default_rng(seed)
    vertices = rng.dirichlet(np.full(30, 0.2), count)
    gamma = robustness(vertices)
    assume(gamma > 0.1)
    epsilon = 0.9 * gamma**3 / (20 * count)
    weights = np.vstack([np.eye(count), rng.dirichlet(np.full(count, 0.1), 300)])
    points = weights @ vertices + epsilon * on_sphere(rng, len(weights), 30)
    assert weights[fast_anchor_words(points, count)].max(axis=0).min() >= 1 - 20 * epsilon / gamma


def test_the_clean_up_pass_mends_a_greedy_choice():
    # The longest point lies between the two others, which together span more.
    points = np.array([[1.0, 0], [0, 1], [0.75, 0.75]])
    assert 2 in fast_anchor_words(points, 2, clean_up=False)
    assert sorted(fast_anchor_words(points, 2)) == [0, 1]


def test_a_random_projection_keeps_the_vertices():
    rng = np.random.default_rng(0)
    points = np.vstack([np.eye(5), rng.dirichlet(np.ones(5), 200)]) @ rng.random((5, 3000))
    assert sorted(fast_anchor_words(points, 5, projection=50)) == list(range(5))


@given(st.integers(0, 10_000), st.integers(2, 6))
def test_a_separable_matrix_comes_back_row_for_row(seed, rank):
    rng = np.random.default_rng(seed)
    rows = rng.uniform(0.1, 1, (rank, 40))
    rows[:, own := rng.choice(40, rank, replace=False)] = np.diag(rng.uniform(0.2, 1, rank))
    found = anchor_inputs(principal(rows)[1])
    order = [own.tolist().index(anchor) for anchor in found.inputs]
    assert found.separable
    assert found.directions == pytest.approx((rows / np.linalg.norm(rows, axis=1)[:, None])[order])


def test_a_general_subspace_is_not_called_separable():
    assert not anchor_inputs(ridges.haar(np.random.default_rng(0), 3, 40)).separable


def test_more_anchors_than_points_are_refused():
    with pytest.raises(InvalidInput, match="count"):
        fast_anchor_words(np.eye(3), 4)
