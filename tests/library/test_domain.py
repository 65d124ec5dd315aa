import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ridgeprobe import Ball, Box, InvalidInput, Learner

magnitudes = st.floats(1e-12, 1e12)


@st.composite
def boxes(draw):
    rows = [(-3.07596, 0.32121, "linear")]
    for _ in range(draw(st.integers(0, 5))):
        low, factor = draw(magnitudes), draw(st.sampled_from([1, 1.001, 3, 1e6]))
        rows.append((low, low * factor, draw(st.sampled_from(["linear", "log"]))))
    lower, upper, scales = zip(*rows, strict=True)
    return Box(lower, upper, scales=scales)


@given(boxes(), st.integers(0, 99))
def test_no_point_leaves_a_box_and_coordinates_round_trip(box, seed):
    unit = np.random.default_rng(seed).choice([-1, 1, 0.3, 1 - 1e-16], (20, len(box.free)))
    points = box.from_unit(unit)
    assert ((points >= box.lower) & (points <= box.upper)).all()
    assert not box.outside(points).any()
    assert np.allclose(box.to_unit(points), unit, atol=1e-9)


@given(st.integers(1, 500), magnitudes)
def test_no_point_leaves_a_ball(dim, radius):
    unit = np.random.default_rng(dim).standard_normal((20, dim))
    points = Ball(dim, radius).from_unit(unit / np.linalg.norm(unit, axis=1, keepdims=True))
    assert (np.linalg.norm(points, axis=1) <= radius).all()


def test_a_log_scale_is_even_in_the_logarithm_and_a_pin_is_exact():
    box = Box([1, 2], [100, 2], scales=["log", "log"])
    assert box.from_unit(np.zeros((1, 1))).tolist() == [[pytest.approx(10), 2]]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"lower": [10], "upper": [1], "names": ["span"]}, "'span'.*swap"),
        ({"lower": [-1], "upper": [10], "scales": ["log"]}, "'x0'.*positive"),
        ({"lower": [np.nan], "upper": [1]}, "lower.0"),
        ({"lower": [0, 0], "upper": [1]}, "one for each"),
        ({"lower": [0, 0], "upper": [1, 1], "names": ["a", "a"]}, "twice"),
        ({"lower": [1], "upper": [1]}, "pinned"),
    ],
)
def test_bad_bounds_name_the_input_and_the_mend(fields, message):
    with pytest.raises(InvalidInput, match=message):
        Learner({"kind": "box", **fields}, 10)
