"""Headless Chromium, which can reach no host but this one."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from graph.web import pages
from tests.support.needs import missing

expect.set_options(timeout=30_000)


@pytest.fixture(scope="package")
def browser():
    names = ["chromium", "chromium-browser", "google-chrome"]
    program = next(filter(None, map(shutil.which, names)), None)
    if not program:
        missing("the browser tests need Chromium on the PATH")
    if not pages.VENDOR.is_dir():
        missing("the pages' libraries are absent; install Isotherm again with npm on the PATH")
    offline = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=[*offline, "--disable-quic"])


@pytest.fixture
def console():
    """The errors and dialogs of a test's pages. A test that expects one clears the list."""
    errors = []
    yield errors
    assert errors == []


@pytest.fixture
def page(browser, console):
    context = browser.new_context(
        viewport={"width": 1440, "height": 900}, locale="en-GB", timezone_id="Asia/Kathmandu"
    )
    context.on("console", lambda line: line.type == "error" and console.append(line.text))
    context.on("weberror", lambda error: console.append(error.error.stack))
    context.on("dialog", lambda dialog: (console.append(dialog.message), dialog.dismiss()))
    yield context.new_page()
    context.close()


@pytest.fixture
def admin(demo):
    with demo.api() as client:
        yield client
