"""Reports and pages with long names, on a desk, on a phone and on A4; and a job's files."""

import numpy as np
import pytest
from playwright.sync_api import expect

from benchmarks.running import learn
from ridgeprobe import Curve, Input, Space, load
from ridgeprobe.report import figures
from tests.support import jobs
from tests.support.deployment import Deployment

A, B, C, Y, Z = (
    f"{name}_of_the_upper_left_wing_skin_panel_near_the_root_rib_{n}"
    for n, name in enumerate(("thickness", "modulus", "load", "stress", "mass"))
)
SPACE = Space({A: Input("uniform", lower=1, upper=2, group=A), B: (1, 2), C: (1, 2)})
# A4 is 180 mm wide within its margins.
VIEWS = (("screen", 1200), ("screen", 360), ("print", 680))
OVERFLOWING = """() => [...document.querySelectorAll("body *")].filter((node) => {
    const cut = ["TD", "TH"].includes(node.tagName) && node.scrollWidth > node.clientWidth + 1;
    return cut || node.getBoundingClientRect().right > document.documentElement.clientWidth + 0.5;
}).map((node) => node.outerHTML.slice(0, 80))"""


def scalars(x):
    a, b, c = np.asarray(x).T
    return np.column_stack([1e6 * c / a / b, a + b / 3])


def sweeps(x):
    a, b, c = np.asarray(x).T[:, :, None]
    return np.hstack([c * np.exp(-a * np.geomspace(0.01, 3, 6)), a * b * np.arange(4)])


def calibration():
    made = [
        {
            "conditions": {C: c},
            "data": {Y: {"values": y[:6], "std": 0.01}, Z: {"values": y[6:], "std": 0.01}},
        }
        for c in (1.1, 1.5, 1.9)
        for y in sweeps([[1.3, 1.6, c]])
    ]
    return {"kind": "calibration", "experiments": made, "predict_at": [{C: 1.2}, {C: 2}]}


CURVES = [
    Curve(name=Y, axis={"name": B + "s", "values": np.geomspace(0.01, 3, 6)}),
    Curve(name=Z, shape=[2, 2]),
]
LIMIT = [{"output": Z, "upper": 1.2}]
CASES = {
    "probability": (scalars, [Y, Z], {"kind": "probability", "output": Y, "above": 1.6e6}),
    "optimum": (scalars, [Y, Z], {"kind": "optimum", "minimize": Y, "subject_to": LIMIT}),
    "pareto": (scalars, [Y, Z], {"kind": "pareto", "minimize": [Y, Z]}),
    "calibration": (sweeps, CURVES, calibration()),
}


def assert_nothing_overflows(page):
    for media, width in VIEWS:
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate(OVERFLOWING) == [], (media, width)


@pytest.mark.parametrize("kind", CASES)
def test_a_report_stands_alone_and_all_of_it_is_in_view(kind, page, tmp_path, monkeypatch):
    f, outputs, goal = CASES[kind]
    model, picture = (
        learn(f, SPACE, 18, outputs=outputs, goal=goal, seed=0, noise=0)[0].model,
        figures.NotebookFigure._repr_png_,
    )

    def checked(figure):
        data, (x, y, width, height) = picture(figure), figure.get_tightbbox().bounds
        assert (
            min(x, y) > -0.02
            and (np.array([x + width, y + height]) < figure.get_size_inches() + 0.02).all()
        )
        assert all(
            axes.get_position().width > 0.15
            for axes in figure.axes
            if not hasattr(axes, "_colorbar")
        )
        return data

    monkeypatch.setattr(figures.NotebookFigure, "_repr_png_", checked)
    (tmp_path / "report.html").write_text(model.report(), encoding="utf-8")
    page.goto((tmp_path / "report.html").as_uri())
    expect(page.locator("h1")).to_contain_text(Y)
    expect(page.locator("#answer")).to_contain_text(model.answer.text)
    assert page.locator("#assumed li").count() > 1 and page.locator("#answer-plots img").count()
    assert {A, B} <= set(page.locator("table.answer :is(th, td)").all_text_contents())
    assert page.get_by_role("img", name="Groups of inputs").count() == 1
    assert page.get_by_role("img", name=f"Broken limit on {Z}").count() == (kind == "optimum")
    assert_nothing_overflows(page)


def test_with_a_key_a_job_says_what_it_needs_and_gives_its_runs_and_models(page, tmp_path):
    deployment = Deployment(tmp_path, require_keys=True, workers=1)
    key = deployment.run("keys", "create", "aero").stdout.strip()
    with deployment:
        goal = {"kind": "optimum", "minimize": Y}
        job = deployment.client(key).create(SPACE, 12, outputs=[Y, Z], goal=goal, name=A, noise=0)
        page.goto(f"{deployment.url}/?job=")
        page.fill("#key", key)
        page.click("#sign-in button")
        page.get_by_role("link", name=A).click()
        expect(page.locator("#advice")).to_contain_text(f"start one: ridgeprobe evaluate {job.id}")
        jobs.serve(job, scalars)
        expect(page.locator("#advice")).to_contain_text("For more runs")
        expect(page.locator("#question")).to_have_text(f"Which inputs make {Y} least?")
        expect(page.locator(".figures").last).to_contain_text(A)
        for words, start in (
            ("Runs as CSV", b"id,"),
            ("C", b"/*"),
            ("FMU", b"PK"),
            ("ridgeprobe", b"PK"),
        ):
            with page.expect_download() as saved:
                page.locator("#files").get_by_role("link", name=words, exact=True).first.click()
            assert saved.value.path().read_bytes().startswith(start)
        assert load(saved.value.path()).summary.output == Y
        assert_nothing_overflows(page)

        page.emulate_media(media="screen")
        page.get_by_role("link", name="See the runs").click()
        expect(page.locator(".figures tbody tr")).to_have_count(job.status().runs.done)
        assert_nothing_overflows(page)

        old = job.status().models[Y]
        job.extend(30, {"kind": "optimum", "maximize": Y})
        page.goto(f"{deployment.url}/?report={old}")
        expect(page.locator("#answer:not(.good)")).to_contain_text("an earlier question")
        assert "an earlier question" in job.model(Y).report()

        page.goto(f"{deployment.url}/docs")
        expect(page.locator(".opblock-tag").first).to_contain_text("jobs")
        expect(page.locator(".btn.authorize.locked")).to_be_visible()
