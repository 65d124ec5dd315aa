"""The contract of `Domain`, on an example of every kind."""

from typing import get_args

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter

from ridgeprobe import Ball, Box
from ridgeprobe.client.signature import Signature
from ridgeprobe.problem.spec import AnyDomain

EXAMPLES = [
    Box([-3.07596, 1e3, 2, 1, 5], [0.32121, 1e6, 2, 9, 6], None, ["linear", "log"] * 2 + ["log"]),
    Ball(6, 2.5),
]
pytestmark = pytest.mark.parametrize("domain", EXAMPLES, ids=lambda domain: domain.kind)
rngs = st.integers(0, 2**32).map(np.random.default_rng)


def basis_of(domain, rng):
    return np.linalg.qr(rng.standard_normal((len(domain.free), 2)))[0].T


def test_every_kind_has_an_example_that_survives_json(domain):
    assert set(map(type, EXAMPLES)) == set(get_args(get_args(AnyDomain)[0]))
    adapter = TypeAdapter(AnyDomain)
    assert adapter.validate_json(adapter.dump_json(domain)) == domain
    assert Signature.of({"domain": adapter.dump_python(domain)}).axis == domain.axis


@given(rng=rngs)
def test_whatever_is_drawn_lies_inside_and_maps_back(domain, rng):
    basis = basis_of(domain, rng)
    for unit in (
        domain.draw(rng, 9),
        domain.draw(rng, 9, basis),
        domain.draw_across(rng, 9, basis),
        domain.draw_centres(rng, 9),
        domain.confine(3 * rng.standard_normal((9, len(domain.free)))),
    ):
        points = domain.from_unit(unit)
        assert points.shape == (9, domain.dim) and np.abs(unit).max() <= 1 + 1e-12
        assert not (domain.outside(points) | domain.undefined(points)).any()
        assert domain.to_unit(points) == pytest.approx(unit, abs=1e-9)
        assert domain.coordinates(unit[0]) == pytest.approx(points[0])


@given(rng=rngs)
def test_the_norm_finds_the_boundary(domain, rng):
    unit = rng.standard_normal((9, len(domain.free)))
    unit /= domain.norm(unit)[:, None]
    assert domain.confine(unit) == pytest.approx(unit)
    assert domain.norm(domain.confine(1.5 * unit)) == pytest.approx(1)
    assert domain.along_boundary(unit / 2, unit) == pytest.approx(unit)
    assert domain.outside(np.full((1, domain.dim), np.nan)).all()


@given(rng=rngs, step=st.floats(0.01, 0.6), heading=st.booleans())
def test_a_roomy_centre_has_room_on_every_axis(domain, rng, step, heading):
    centre = domain.roomy_centre(rng, step, basis_of(domain, rng)[0] if heading else None)
    moves = step * np.eye(len(centre))
    assert domain.norm(np.vstack([centre + moves, centre - moves])).max() <= 1 + 1e-12


@given(rng=rngs)
def test_a_preimage_is_the_most_central_point_with_those_coordinates(domain, rng):
    basis = basis_of(domain, rng)
    drawn = 0.95 * domain.draw_across(rng, 9, basis)
    found = domain.preimage(basis, drawn @ basis.T)
    assert found @ basis.T == pytest.approx(drawn @ basis.T, abs=1e-6)
    assert (np.linalg.norm(found, axis=1) <= np.linalg.norm(drawn, axis=1) + 1e-6).all()
    farthest = np.sum(domain.confine(1e6 * basis) * basis, axis=1)
    assert domain.reach(basis) == pytest.approx(farthest, abs=1e-3)


def test_stretch_is_the_maps_derivative_and_the_flags_are_true(domain):
    rng = np.random.default_rng(0)
    unit = domain.draw(rng, 2000) / 2
    change = (domain.from_unit(unit + 1e-6) - domain.from_unit(unit - 1e-6))[:, domain.free] / 2e-6
    assert change / domain.stretch(domain.from_unit(unit)) == pytest.approx(1, rel=1e-6)
    assert domain.independent == (abs(np.var(2 * unit) - 1 / 3) < 0.01)
    radius = np.linalg.norm(domain.draw_centres(rng, 500), axis=1).mean()
    assert 0.8 < domain.centre_radius / radius <= 1
