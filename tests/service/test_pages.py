"""The job list, a job's page, the report and the API reference, in a real browser."""

from datetime import datetime, timedelta

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.support import jobs
from tests.support.deployment import Deployment

MARKUP = ["<img src=x onerror=alert(1)>", "</title><script>alert(2)</script>", r"$\frac{$ & 翼"]
NAMED = jobs.QUICK | {"domain": jobs.BOX | {"names": [*MARKUP, *"abcdefghi"]}}


def assert_is_the_report(page):
    expect(page.locator("#verdict")).to_contain_text("Accurate")
    assert set(MARKUP) <= set(page.locator("#inputs tbody th").all_inner_texts())
    page.wait_for_load_state()
    widths = page.locator("#plots img").evaluate_all("all => all.map(image => image.naturalWidth)")
    assert len(widths) >= 4
    assert min(widths) > 500


def sign_in(page, key):
    page.fill("#key", key)
    page.click("#sign-in button")


def test_with_a_key_the_list_is_live_reports_have_addresses_and_it_signs_out(page, tmp_path):
    deployment = Deployment(tmp_path, require_keys=True, workers=1)
    key = deployment.run("keys", "create", "aero").stdout.strip()
    with deployment:
        page.goto(deployment.url)
        sign_in(page, "鍵")
        expect(page.locator("#problem")).to_contain_text("unknown or revoked")
        sign_in(page, f" “{key}”")
        expect(page.locator("#empty code")).to_contain_text(f"--server {deployment.url}")
        job = deployment.client(key).create(**NAMED, name=MARKUP[0], outputs=[MARKUP[1]])
        expect(page.locator("#jobs tbody")).to_contain_text(MARKUP[0])
        expect(page.locator("#jobs td small").nth(2)).to_have_text("0 of 100 runs")

        page.get_by_role("link", name=MARKUP[0]).focus()
        page.evaluate("getSelection().selectAllChildren(document.querySelector('td small'))")
        deployment.client(key).create(jobs.BOX, 5, name="newer")
        jobs.serve(job)
        expect(page.locator("#jobs .done")).to_be_visible()
        expect(page.get_by_role("link", name=MARKUP[0])).to_be_focused()
        assert job.id in page.evaluate("getSelection().toString()")

        link, tab = page.get_by_role("link", name=f"Report on {MARKUP[1]}"), page.context.new_page()
        tab.goto(link.evaluate("link => link.href"))
        assert_is_the_report(tab)
        tab.reload()
        expect(tab.locator("#job")).to_contain_text(f"job {job.id} · fitted on 20")

        link.click()
        assert_is_the_report(page)
        page.goto(f"{deployment.url}/?job={job.id}")
        expect(page).to_have_title(f"{MARKUP[0]} · ridgeprobe")
        page.click("#sign-out")
        expect(page.locator("#sign-in")).to_be_visible()
        page.go_back()
        for each in (page, tab):
            expect(each.locator("#sign-in")).to_be_visible()
            assert (each.title(), each.locator("#verdict").count()) == ("ridgeprobe", 0)
        tab.close()
        reply = deployment.http.get("/v1/jobs", headers={"Authorization": key})
        assert reply.headers["Cache-Control"] == "no-store"
        page.goto(deployment.url)
        assert page.evaluate("localStorage.length") == page.locator("#jobs").count() == 0
        sign_in(page, key)
        expect(page.locator("#jobs")).to_be_visible()
        deployment.run("keys", "revoke", key.split("_")[1])
        expect(page.locator("#problem")).to_contain_text("revoked")
        expect(page.locator("#jobs")).to_be_hidden()


def test_a_jobs_page_says_why_runs_failed_and_how_far_it_has_come(page, client, service):
    job = client.create(jobs.BOX, 60, name="wing", outputs=["lift", "drag"], tolerance=1e-9)
    batch = job.ask(6, wait=60)
    values = np.repeat(jobs.ridge(batch.points)[:, None], 2, axis=1)
    values[:3], values[3, 1] = np.nan, np.nan
    errors = [*(f"{MARKUP[0]} diverged at step {n}" for n in (7, 19, 204)), "no wake", None, None]
    job.tell(batch.ids, values, errors)
    page.goto(service.url)
    row = page.locator(f"#job-{job.id}")
    expect(row).to_contain_text("3 failed, 1 failed in some outputs")
    expect(row).to_contain_text(f"3 failed: {errors[2]}")
    row.get_by_role("link", name="wing").click()
    page.wait_for_url(f"**/?job={job.id}")
    page.reload()
    expect(page.locator("#failures samp")).to_have_text(errors[2:4])
    expect(page.locator("#failures")).to_contain_text("No value for drag")

    jobs.serve(job, lambda x: np.column_stack([jobs.ridge(x), np.sin(3 * x).sum(axis=1)]))
    expect(page.locator("#progress .done")).to_be_visible()
    expect(page.locator("#learning svg")).to_have_count(2)
    expect(page.locator("#warnings")).to_contain_text("did not reach its tolerance")
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.get_by_role("link", name="Report on drag").click()
    expect(page.locator("#causes samp")).to_have_text(errors[2:4])
    expect(page.locator("#warnings")).to_contain_text("did not reach its tolerance")
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_a_jobs_page_gives_its_answer_and_says_when_the_service_is_away(page, client, service):
    box, goal = {"kind": "box", "lower": [0], "upper": [1]}, {"kind": "optimum", "maximize": "y"}
    status = jobs.serve(job := client.create(box, 16, goal=goal), lambda x: np.sin(5 * x[:, 0]))
    page.goto(f"{service.url}/?job={job.id}")
    expect(page.locator("#answer")).to_have_text(status["answer"])
    page.context.set_offline(True)
    expect(page.locator("#problem")).to_contain_text("does not answer")
    page.context.set_offline(False)
    page.goto(f"{service.url}/?job=nothing")
    expect(page.locator("#problem")).to_contain_text("no job")


def test_a_service_that_hangs_is_noticed(page, service):
    held = []
    page.route("**/v1/jobs*", lambda route: held.append(route))
    page.goto(service.url)
    expect(page.locator("#problem")).to_contain_text("does not answer", timeout=60_000)
    page.unroute_all(behavior="ignoreErrors")
    assert held


def test_a_quiet_job_says_what_to_check_and_a_requeue_clears_its_cause(page, client, service):
    job = client.create(jobs.BOX, 60)
    batch = job.ask(3, wait=60)
    job.tell(batch.ids[:1], [None], ["no licence"])
    page.goto(service.url)
    expect(row := page.locator(f"#job-{job.id}")).to_contain_text("no licence")
    job.requeue(batch.ids[:1])
    expect(row).not_to_contain_text("no licence")

    page.goto(f"{service.url}/?job={job.id}")
    expect(page.locator("#advice")).to_have_text("It is waiting for the results of 2 points.")
    page.clock.set_fixed_time(datetime.now() + timedelta(hours=1))
    page.reload()
    expect(page.locator("#advice")).to_contain_text(f"start it again: ridgeprobe evaluate {job.id}")


def test_a_jobs_page_gives_a_front_and_its_hypervolume(page, client, service):
    box = {"kind": "box", "lower": [0], "upper": [1]}
    answer = client.pareto(
        lambda x: np.sqrt(x[0]), box, 16, minimize="x0", maximize="y", subject_to="y <= 0.9"
    )
    assert len(answer.front) > 8 and 0.8 < answer.front[-1].values["y"] <= 0.9
    page.goto(f"{service.url}/?job={answer.job}")
    expect(page.locator("#answer")).to_have_text(answer.text)
    expect(page.get_by_role("img", name="The hypervolume of the front")).to_be_visible()


def test_a_jobs_page_gives_a_calibration_and_the_predictions_that_it_is_asked_later(
    page, client, service
):
    box = {"kind": "box", "lower": [0, 1], "upper": [2, 4], "names": [MARKUP[0], "load"]}
    made = [({"load": load}, 1.2 * load) for load in (1, 2, 3)]
    answer = client.calibration(
        lambda x: x[0] * x[1], box, 20, experiments=made, std=0.05, discrepancy=False
    )
    (found,) = (job := client.job(answer.job)).predict_at({"load": 4})
    band, half = found.values["y"], 1.96 * 4 * 0.05 / 14**0.5
    assert (band.lower, band.upper) == pytest.approx((4.8 - half, 4.8 + half), abs=0.3 * half)
    assert job.status().runs.done == answer.runs
    page.goto(f"{service.url}/?job={answer.job}")
    expect(page.locator(".figures").first).to_contain_text(MARKUP[0])
    expect(page.locator(".figures").last).to_contain_text(f"load = 4{band.mean:.5g}")


def test_a_saved_report_needs_nothing_else(page, client, tmp_path):
    jobs.serve(job := client.create(**NAMED))
    (tmp_path / "report.html").write_text(job.model().report(), encoding="utf-8")
    page.goto((tmp_path / "report.html").as_uri())
    assert_is_the_report(page)


def test_the_api_reference_works_offline(page, service):
    page.goto(f"{service.url}/docs")
    expect(page.get_by_text("/v1/plans")).to_be_visible()
