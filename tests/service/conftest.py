import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=90_000)


@pytest.fixture
def page(require):
    program = require(shutil.which("chromium") or shutil.which("chromium-browser"), "Chromium")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=program).new_context().new_page()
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
