"""The job list, the report and the API reference, in a real browser."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support import jobs
from tests.support.deployment import Deployment

MARKUP = ["<img src=x onerror=alert(1)>", "</title><script>alert(2)</script>", r"$\frac{$ & 翼"]
NAMED = jobs.QUICK | {"domain": jobs.BOX | {"names": [*MARKUP, *"abcdefghi"]}}
expect.set_options(timeout=90_000)


@pytest.fixture
def page(require):
    program = require(shutil.which("chromium") or shutil.which("chromium-browser"), "Chromium")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=program).new_page()
        faults, requests = [], []
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("pageerror", faults.append)
        page.on("request", lambda request: requests.append(request.url))
        yield page
    assert faults == []
    assert [
        url
        for url in requests
        if not url.startswith(("http://127.0.0.1", "data:", "blob:", "file:"))
    ] == []


def assert_is_the_report(page):
    expect(page.locator("#verdict")).to_contain_text("Accurate")
    assert set(MARKUP) <= set(page.locator("#inputs tbody th").all_inner_texts())
    page.wait_for_load_state()
    widths = page.locator("#plots img").evaluate_all("all => all.map(image => image.naturalWidth)")
    assert len(widths) >= 6
    assert min(widths) > 500


def test_the_job_list_is_live_and_opens_reports_with_a_key(page, tmp_path):
    deployment = Deployment(tmp_path, require_keys=True, workers=1)
    key = deployment.run("keys", "create", "aero").stdout.strip()
    with deployment:
        job = deployment.client(key).create(**NAMED, name=MARKUP[0], outputs=[MARKUP[1]])
        page.goto(deployment.url)
        page.fill("#key", key)
        page.click("#sign-in button")
        expect(page.locator("#jobs tbody")).to_contain_text(MARKUP[0])
        expect(page.locator("#jobs tbody")).to_contain_text("0 of 100")
        jobs.serve(job)
        expect(page.locator("#jobs .done")).to_be_visible()
        page.get_by_role("link", name=MARKUP[1]).click()
        assert_is_the_report(page)


def test_a_saved_report_needs_nothing_else(page, client, tmp_path):
    jobs.serve(job := client.create(**NAMED))
    (tmp_path / "report.html").write_text(job.model().report(), encoding="utf-8")
    page.goto((tmp_path / "report.html").as_uri())
    assert_is_the_report(page)


def test_the_api_reference_works_offline(page, service):
    page.goto(f"{service.url}/docs")
    expect(page.get_by_text("/v1/plans")).to_be_visible()
