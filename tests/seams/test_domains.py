"""The contract of `Domain`, on an example of every kind."""

from typing import get_args

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter

from ridgeprobe import Ball, Box, Input, Space
from ridgeprobe.client.signature import Signature
from ridgeprobe.problem.spec import AnyDomain

CONVEX = [
    Box([-3.07596, 1e3, 2, 1, 5], [0.32121, 1e6, 2, 9, 6], None, ["linear", "log"] * 2 + ["log"]),
    Ball(6, 2.5),
]
SPACE = Space(
    [Input("gumbel", mean=9, std=2), (0, 1), (0, 1), (1, 2), 4.0, range(5), ["a", "b", "c"]],
    {("x0", "x3"): 0.5},
    "x1 + x2 <= 1",
)
EXAMPLES = [*CONVEX, SPACE]
each, convex = (
    pytest.mark.parametrize("domain", some, ids=lambda domain: domain.kind)
    for some in (EXAMPLES, CONVEX)
)
rngs = st.integers(0, 2**32).map(np.random.default_rng)


def basis_of(domain, rng):
    return np.linalg.qr(rng.standard_normal((len(domain.free), 2)))[0].T


@each
def test_every_kind_has_an_example_that_survives_json(domain):
    assert set(map(type, EXAMPLES)) == set(get_args(get_args(AnyDomain)[0]))
    adapter = TypeAdapter(AnyDomain)
    assert adapter.validate_json(adapter.dump_json(domain)) == domain
    assert Signature.of({"domain": adapter.dump_python(domain)}).axis == domain.axis


@each
@given(rng=rngs)
def test_whatever_is_drawn_lies_inside_and_maps_back(domain, rng):
    basis, wild = basis_of(domain, rng), 3 * rng.standard_normal((9, len(domain.free)))
    drawn = [domain.draw(rng, 9), domain.draw(rng, 9, basis), domain.draw_across(rng, 9, basis)]
    unit = np.vstack([*drawn, domain.confine(wild), domain.neighbours(rng, drawn[0][0])])
    points = domain.from_unit(unit)
    assert points.shape == (len(unit), domain.dim)
    assert not (domain.outside(points) | domain.undefined(points)).any()
    assert domain.to_unit(points) == pytest.approx(unit, abs=1e-9)
    assert np.array_equal(domain.coding.encode(domain.coding.decode(points)), points)
    assert np.clip(unit[27:36], *domain.spans) == pytest.approx(unit[27:36], abs=1e-12)
    assert domain.outside(np.full((1, domain.dim), np.nan)).all()


@convex
@given(rng=rngs)
def test_centres_lie_inside_and_map_by_coordinate(domain, rng):
    unit = np.vstack([domain.draw_centres(rng, 9), domain.draw(rng, 9)])
    assert np.abs(unit).max() <= 1 and not domain.outside(points := domain.from_unit(unit)).any()
    assert domain.to_unit(points) == pytest.approx(unit, abs=1e-9)
    assert domain.coordinates(unit[0]) == pytest.approx(points[0])
    radius = np.linalg.norm(domain.draw_centres(rng, 5000), axis=1).mean()
    assert 0.8 < domain.centre_radius / radius <= 1


@convex
@given(rng=rngs)
def test_the_norm_finds_the_boundary(domain, rng):
    unit = rng.standard_normal((9, len(domain.free)))
    unit /= domain.norm(unit)[:, None]
    assert domain.confine(unit) == pytest.approx(unit)
    assert domain.norm(domain.confine(1.5 * unit)) == pytest.approx(1)
    assert domain.along_boundary(unit / 2, unit) == pytest.approx(unit)


@convex
@given(rng=rngs, step=st.floats(0.01, 0.6), heading=st.booleans())
def test_a_roomy_centre_has_room_on_every_axis(domain, rng, step, heading):
    centre = domain.roomy_centre(rng, step, basis_of(domain, rng)[0] if heading else None)
    moves = step * np.eye(len(centre))
    assert domain.norm(np.vstack([centre + moves, centre - moves])).max() <= 1 + 1e-12


@convex
@given(rng=rngs)
def test_a_preimage_is_the_most_central_point_with_those_coordinates(domain, rng):
    basis = basis_of(domain, rng)
    drawn = 0.95 * domain.draw_across(rng, 9, basis)
    found = domain.preimage(basis, drawn @ basis.T)
    assert found @ basis.T == pytest.approx(drawn @ basis.T, abs=1e-6)
    assert (np.linalg.norm(found, axis=1) <= np.linalg.norm(drawn, axis=1) + 1e-6).all()
    farthest = np.sum(domain.confine(1e6 * basis) * basis, axis=1)
    assert domain.reach(basis) == pytest.approx(farthest, abs=1e-3)


@each
def test_stretch_is_the_maps_derivative(domain):
    unit, smooth = domain.draw(np.random.default_rng(0), 2000) / 2, ~domain.discrete
    change = (domain.from_unit(unit + 1e-6) - domain.from_unit(unit - 1e-6))[:, domain.free] / 2e-6
    assert (change / domain.stretch(domain.from_unit(unit)))[:, smooth] == pytest.approx(
        1, rel=1e-6
    )
    assert domain.concentrates_measure != (
        np.var(2 * unit[:, smooth], axis=0) == pytest.approx(1 / 3, abs=0.02)
    )


@each
def test_draws_and_the_standard_normal_space_have_one_distribution(domain):
    rng, distribution = np.random.default_rng(0), domain.distribution
    points, log_weights = distribution.from_normal(rng.standard_normal((40_000, distribution.dim)))
    assert not domain.outside(points).any()
    drawn, weights = domain.from_unit(domain.draw(rng, 40_000)), np.exp(log_weights)
    for levels in np.quantile(drawn, [0.1, 0.5, 0.9], axis=0):
        shares = np.average(points <= levels, axis=0, weights=weights)
        assert shares == pytest.approx(np.mean(drawn <= levels, axis=0), abs=0.015)


@each
@given(rng=rngs)
def test_normal_scores_map_back(domain, rng):
    distribution = domain.distribution
    points, log_weights = distribution.from_normal(
        1.5 * rng.standard_normal((20, distribution.dim))
    )
    assert distribution.weighted or not log_weights.any()
    points = points[np.isfinite(log_weights)]
    again = distribution.from_normal(distribution.to_normal(points))[0]
    assert again == pytest.approx(points, rel=1e-4, abs=1e-4)
