import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ridgeprobe import InvalidInput, recovery
from ridgeprobe.recovery import EntryOperator, SignOperator
from ridgeprobe.subspace.recovery import operators
from ridgeprobe.subspace.recovery.dantzig import bound_for_noise


def signs(rng, size, dim, centres, **options):
    return SignOperator(np.packbits(rng.random((size, centres, dim)) < 0.5, axis=2), dim, **options)


def entries(rng, size, dim, centres):
    chosen = rng.permutation(dim * centres)[:size]
    return EntryOperator((dim, centres), *np.divmod(chosen, centres))


def low_rank(rng, dim, centres, rank=2):
    return rng.standard_normal((dim, rank)) @ rng.standard_normal((rank, centres))


def miss(found, matrix):
    return np.linalg.norm(found.matrix - matrix) / np.linalg.norm(matrix)


@given(st.integers(0, 999), st.integers(2, 20), st.integers(2, 6), st.sampled_from("sxe"))
def test_an_operator_agrees_with_its_adjoint_and_its_factor_forms(seed, dim, centres, kind):
    rng, size = np.random.default_rng(seed), dim * centres - 1
    extras = {"kept": rng.random((size, centres)) < 0.8, "intercept": True} if kind == "x" else {}
    operator = (entries if kind == "e" else signs)(rng, size, dim, centres, **extras)
    left, right, vector = rng.random((dim, 2)), rng.random((centres, 2)), rng.random(size)
    measured = operator.apply(left @ right.T)
    assert measured @ vector == pytest.approx(
        np.vdot(left @ right.T, operator.adjoint(vector)), abs=1e-3
    )
    assert operator.in_left(right) @ left.ravel() == pytest.approx(measured, abs=1e-4)
    assert operator.in_right(left) @ right.ravel() == pytest.approx(measured, abs=1e-4)


def test_signs_streamed_in_blocks_measure_the_same(monkeypatch):
    matrix = low_rank(np.random.default_rng(0), 30, 8)
    whole = signs(np.random.default_rng(1), 100, 30, 8).apply(matrix)
    monkeypatch.setattr(operators, "CACHED", 0)
    monkeypatch.setattr(operators, "BLOCK", 1000)
    assert signs(np.random.default_rng(1), 100, 30, 8).apply(matrix) == pytest.approx(
        whole, abs=1e-4
    )


SOLVERS = {
    "als": lambda *given, **options: recovery.als(*given, 2, **options),
    "admira": lambda *given, **options: recovery.admira(*given, 2, **options),
    "sparcs": lambda *given, **options: recovery.sparcs(*given, 2, 3, **options),
    "nuclear": recovery.nuclear,
    "svt": recovery.svt,
    "dantzig": lambda o, y, **options: recovery.dantzig(o, y, 1e-3 * np.linalg.norm(y), **options),
}


@pytest.mark.parametrize("make", [signs, entries])
@pytest.mark.parametrize("name", SOLVERS)
def test_every_solver_recovers_a_low_rank_matrix_in_any_units(name, make):
    rng = np.random.default_rng(3)
    matrix, operator = 1e-9 * low_rank(rng, 30, 24), make(rng, 580, 30, 24)
    found = SOLVERS[name](operator, operator.apply(matrix))
    assert found.converged
    assert miss(found, matrix) < 0.02


@pytest.mark.parametrize("name", SOLVERS)
def test_a_solver_that_is_cut_short_says_so(name):
    rng = np.random.default_rng(3)
    operator = signs(rng, 300, 30, 24)
    assert not SOLVERS[name](
        operator, operator.apply(low_rank(rng, 30, 24)), max_iterations=1
    ).converged


@pytest.mark.parametrize("solve", [recovery.rpca, lambda *given: recovery.sparcs(*given, 2, 40)])
def test_robust_solvers_see_through_unbounded_errors(solve):
    rng = np.random.default_rng(4)
    matrix, operator = low_rank(rng, 50, 30), entries(rng, 1350, 50, 30)
    measured = operator.apply(matrix)
    measured[rng.choice(1350, 25, replace=False)] += 300 * rng.standard_normal(25)
    assert miss(solve(operator, measured), matrix) < 0.02
    assert miss(recovery.als(operator, measured, 2), matrix) > 1


@pytest.mark.parametrize("seed", range(3))
def test_the_first_order_dantzig_selector_matches_cvxpy(seed):
    rng = np.random.default_rng(seed)
    operator = signs(rng, 50, 14, 5)
    measured = operator.apply(low_rank(rng, 14, 5, 1)) + 0.02 * rng.standard_normal(50)
    bound = bound_for_noise(operator, 0.02)
    ours, theirs = (
        solve(operator, measured, bound) for solve in (recovery.dantzig, recovery.dantzig_cvxpy)
    )
    objectives = [np.linalg.norm(found.matrix, "nuc") for found in (ours, theirs)]
    assert objectives[0] == pytest.approx(objectives[1], rel=1e-3)
    assert (
        np.linalg.norm(operator.adjoint(measured - operator.apply(ours.matrix)), 2) < 1.02 * bound
    )


def test_measurements_must_be_finite():
    with pytest.raises(InvalidInput, match="finite"):
        recovery.als(signs(np.random.default_rng(0), 3, 4, 2), [1, 2, np.nan], 1)
