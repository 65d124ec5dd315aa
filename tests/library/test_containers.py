"""Labels are matched by name, and missing is missing, wherever points or values go in."""

from collections import namedtuple

import numpy as np
import pandas as pd
import polars as pl
import pytest

from ridgeprobe import Ball, Box, InvalidInput, Learner
from ridgeprobe.base.containers import Axis, as_numbers
from ridgeprobe.client.signature import Signature
from ridgeprobe.client.simulators import Function, Task, outcome
from ridgeprobe.sklearn import RidgeprobeRegressor

NAMES = ["chord", "angle", "load"]
BOX = Box([0, 0, 0], [1, 1, 1], NAMES)
POINTS = np.random.default_rng(0).random((3, 3))
VALUES = POINTS @ [1, 10, 100]
COLUMNS = {name: POINTS[:, NAMES.index(name)] for name in ("load", "chord", "angle")}
FRAME = pd.DataFrame(COLUMNS)
Point = namedtuple("Point", COLUMNS)
REORDERED = {
    "pandas": FRAME,
    "pandas, with more": FRAME.assign(note="a", columns=1).rename(columns={"load": "Load"}),
    "polars": pl.DataFrame(COLUMNS),
    "polars structs": pl.DataFrame(COLUMNS).to_struct(),
    "dict": COLUMNS,
    "dicts": FRAME.to_dict("records"),
    "series": [row for _, row in FRAME.iterrows()],
    "named tuples": [Point(*row) for row in FRAME.to_numpy()],
    "records": FRAME.to_records(index=False),
    "rows of records": list(FRAME.to_records(index=False)),
}
ONE_MISSING = {
    "masked": np.ma.array([1, 999, 3], mask=[0, 1, 0]),
    "its elements": list(np.ma.array([1, 999, 3], mask=[0, 1, 0])),
    "masked records": np.ma.array([(1,), (999,), (3,)], [("y", float)], mask=[0, 1, 0]),
    "pandas": pd.Series([1, None, 3], dtype="Int64"),
    "pandas objects": pd.DataFrame({"y": [1, pd.NA, 3]}),
    "polars": pl.Series([1, None, 3]),
    "list": [1, pd.NA, 3],
}


@pytest.fixture(scope="module")
def fitted():
    return Learner(BOX, 0, seed=0, observations={"points": POINTS, "values": VALUES}).model


@pytest.fixture(scope="module")
def remote(service):
    """A client, and a job of the same three runs."""
    with service.client() as client:
        job = client.create(BOX, 0, seed=0, observations={"points": FRAME, "values": VALUES})
        job.wait()
        yield client, job


@pytest.mark.parametrize("given", REORDERED.values(), ids=REORDERED)
def test_points_are_matched_by_name(fitted, given):
    for method in (fitted.predict, fitted.std, fitted.gradient, fitted.reduce):
        assert method(given) == pytest.approx(method(POINTS))
    learner = Learner(BOX, 0, seed=0, observations={"points": given, "values": VALUES})
    assert learner.model.predict(POINTS) == pytest.approx(fitted.predict(POINTS))


def test_one_labelled_point_gives_one_value(fitted):
    for given in (FRAME.iloc[1], dict(FRAME.iloc[1]), Point(*FRAME.iloc[1])):
        assert fitted.predict(given) == fitted.predict(POINTS[1])


def test_the_client_matches_by_name_too(remote):
    client, job = remote
    model = job.status()["models"]["y"]
    wanted = client.predict(model, POINTS)["values"]
    for given in REORDERED.values():
        assert client.predict(model, given)["values"] == pytest.approx(wanted)
    job = client.create(BOX, 9, outputs=["lift", "drag"], gradients=True)
    job.cancel()
    slopes = {"drag": -FRAME, "lift": pl.DataFrame(COLUMNS)}
    values = pl.DataFrame({"drag": [1, None, 3], "lift": VALUES})
    ids = job.observe(FRAME, values, slopes)
    assert job.tell(ids, values.to_dicts())["repeated"] == 3
    runs = list(job.runs())
    assert [run["point"] for run in runs] == POINTS.tolist()
    assert [run["values"] for run in runs] == [
        list(pair) for pair in values.select("lift", "drag").rows()
    ]
    assert runs[2]["gradients"] == [POINTS[2].tolist(), (-POINTS[2]).tolist()]
    assert [run["point"] for run in remote[1].runs()] == POINTS.tolist()


def test_the_regressor_matches_by_name_and_reports_in_the_frames_order(fitted):
    regressor = RidgeprobeRegressor(BOX).fit(FRAME, VALUES)
    assert regressor.model_.predict(POINTS) == pytest.approx(fitted.predict(POINTS), rel=0.01)
    assert regressor.predict(FRAME[NAMES]) == pytest.approx(regressor.model_.predict(POINTS))
    assert (
        regressor.feature_importances_.tolist() == regressor.model_.sensitivity[[2, 0, 1]].tolist()
    )
    with pytest.raises(ValueError, match="NaN"):
        regressor.fit(POINTS, ONE_MISSING["masked"])


def test_labels_that_do_not_fit_are_refused_and_no_labels_go_by_position(fitted, model):
    for given, message in (
        (FRAME.rename(columns={"load": "lod"}), "'load'"),
        (FRAME.set_axis(list("abc"), axis=1), "'chord'"),
        (pd.concat([FRAME, FRAME["load"]], axis=1), "two columns"),
        (pd.DataFrame(POINTS)[[2, 0, 1]], "numbered 2, 0, 1"),
        (FRAME.T, "transpose"),
        ({**FRAME, "load": FRAME["load"][::-1]}, "align"),
        (POINTS + 0j, "complex"),
    ):
        with pytest.raises(InvalidInput, match=message):
            fitted.predict(given)
    for unnamed in (pd.DataFrame(POINTS), pl.DataFrame(POINTS)):
        assert fitted.predict(unnamed) == pytest.approx(fitted.predict(POINTS))
    rows = np.random.default_rng(0).random((2, 12))
    for labels in (list("abcdefghijkl"), [f"x{n}" for n in range(1, 13)]):
        assert model.predict(pd.DataFrame(rows, columns=labels)) == pytest.approx(
            model.predict(rows)
        )
    with pytest.raises(InvalidInput, match="align"):
        Learner(BOX, 9).observe(FRAME, pd.Series(VALUES)[::-1])


def test_bounds_with_labels_are_matched_too():
    box = Box(pd.Series({"a": 0.0, "b": 1}), pd.Series({"b": 5.0, "a": 2}))
    assert box == Box([0, 1], [2, 5], ["a", "b"])


@pytest.mark.parametrize("given", ONE_MISSING.values(), ids=ONE_MISSING)
def test_a_missing_value_is_a_failed_run(given):
    assert np.array_equal(
        as_numbers(given, "", Axis(["y"])).ravel(), [1, np.nan, 3], equal_nan=True
    )
    learner = Learner(BOX, 3)
    learner.tell(learner.ask()[0], given)
    assert learner.model.summary.failures.count == 1


def test_a_missing_input_is_never_the_number_under_its_mark(fitted):
    masked = np.ma.array(POINTS, mask=np.diag([0, 1, 0]))
    for given in (masked, list(masked), FRAME.astype("Float64").mask(np.diag([0, 1, 0]) > 0)):
        with pytest.raises(InvalidInput, match="row 1"):
            fitted.predict(given)
        assert fitted.outside(given).tolist() == [False, True, False]
    assert Ball(2).outside(np.array([[np.nan, 0], [0, 0]])).tolist() == [True, False]


def test_what_a_function_returns_is_read_the_same_way():
    def run(returned, gradients=False):
        signature = Signature(NAMES, ["lift", "drag"], gradients, True)
        return outcome(Function(lambda x: returned), Task(0, POINTS[0], 77), signature)

    for result in (pd.Series({"drag": 2, "lift": 1}), namedtuple("R", "drag lift")(2, 1)):
        assert run(result)["value"].tolist() == [1, 2]
    assert run(namedtuple("R", "cl cd")(1, 2))["value"].tolist() == [1, 2]
    assert np.isnan(run(np.ma.array([1, 2], mask=[0, 1]))["value"]).tolist() == [False, True]
    graded = run(([1, 2], {"drag": FRAME.iloc[1], "lift": FRAME.iloc[0]}), True)
    assert graded["gradient"].tolist() == POINTS[:2].tolist()
    assert "3 × 2" in run(([1, 2], POINTS[:2].T), True)["error"]
