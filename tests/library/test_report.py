import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.running import learn
from ridgeprobe import Box
from ridgeprobe.problem.causes import grouped
from ridgeprobe.report import figures, fonts
from ridgeprobe.report.style import labels
from tests.export.test_agreement import fitted

PARTS = st.sampled_from(["left_wing_", "right_wing_", "thickness_of_the_skin_", "1", "2"])


@given(st.lists(st.lists(PARTS, min_size=1, max_size=6).map("".join), unique=True, max_size=12))
def test_distinct_names_get_distinct_labels(names):
    assert len(set(labels(names))) == len(names)


def test_a_name_that_no_font_has_is_left_to_the_browser(monkeypatch):
    monkeypatch.setattr(fonts, "_family_with", lambda _: None)
    model = fitted(Box([0, 0], [1, 1], ["翼弦", "b"]), lambda x: x.sum(axis=1)).model
    panels = {panel.title: panel for panel in figures.panels(model, model._diagnostics)}
    with warnings.catch_warnings(action="error"):
        kind, data = figures.picture(panels["Sensitivity"], model, model._diagnostics)
    assert kind == "svg+xml" and ">翼弦</text>" in data.decode()
    assert not {"Spectrum", "Learning curve", "Output over two directions"} & set(panels)
    assert "-0.000" not in model.report()


def test_a_forecast_is_of_the_error_that_more_runs_can_reduce():
    def noisy(x, rng=np.random.default_rng(0)):  # noqa: B008
        return np.sin(3 * x).sum(axis=1) + 0.1 * rng.normal(size=len(x))

    summary = learn(noisy, Box([-1] * 4, [1] * 4), 80, noise=0.1, tolerance=0.01, seed=0)[
        0
    ].model.summary
    assert 0 < summary.forecast.nrmse <= summary.error.of_mean < summary.error.nrmse


@pytest.mark.parametrize(
    ("first", "second", "alike"),
    [
        ("diverged at step 7, residual 1.5e+03", "diverged at step 1234, residual -0.2", True),
        (
            "exited with code 1 (files are in /a/run-1-x)",
            "exited with code 1 (files are in /a/run-2-q)",
            True,
        ),
        ("exited with code 1", "exited with code 137", False),
        ("no mesh\nRun aborted, exiting.", "no licence\nRun aborted, exiting.", False),
        ("ERROR 1017 at node 4", "ERROR 2203 at node 4", False),
        ("ERROR 1017 at node 4", "ERROR 1017 at node 51", True),
        ("solver: E1017", "solver: E2203", False),
        ("Error: no mesh\nwriting restart file", "Error: no licence\nwriting restart file", False),
        (
            "code 1; stdout ends: no mesh; stderr ends: w",
            "code 1; stdout ends: nan; stderr ends: w",
            False,
        ),
        (
            "exited with code 1; stderr ends: a\nno mesh",
            "exited with code 1; stderr ends: b\nno mesh",
            True,
        ),
        (
            "exited with code 1; stderr ends: no mesh",
            "exited with code 1; stderr ends: no licence",
            False,
        ),
    ],
)
def test_failures_are_grouped_by_their_words(first, second, alike):
    causes = grouped([(0, first, ["y"]), (1, second, ["y"])])
    assert [cause.count for cause in causes] == ([2] if alike else [1, 1])
