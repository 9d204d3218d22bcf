"""The pages of a package that was built without npm."""

import pytest
from playwright.sync_api import expect

from graph.web import pages

pytestmark = pytest.mark.program


@pytest.fixture(params=[("/", pages.explorer), ("/graphql", pages.graphiql)], ids=["/", "/graphql"])
def address(request, page, demo, monkeypatch, tmp_path):
    """Where the browser gets a page as such a package would send it."""
    path, render = request.param
    with monkeypatch.context() as patch:
        patch.setattr(pages, "VENDOR", tmp_path)
        response = render(None)
    page.route(
        demo.url + path,
        lambda route: route.fulfill(body=response.body, headers=dict(response.headers)),
        times=1,
    )
    return demo.url + path


def test_the_same_files_load_from_the_cdn(page, address):
    served = []

    def cdn(route):
        served.append(route.request.url.removeprefix(pages.CDN))
        route.fulfill(path=pages.VENDOR / served[-1], headers={"Access-Control-Allow-Origin": "*"})

    page.route(pages.CDN + "**", cdn)
    page.goto(address)

    expect(page.get_by_text("Sign in").first).to_be_visible()
    assert any(path.startswith("graphql-ws@") for path in served)


def test_a_changed_file_is_refused_and_the_page_says_so(page, address, console):
    changed = {"body": "alert(1)", "headers": {"Access-Control-Allow-Origin": "*"}}
    page.route(pages.CDN + "**", lambda route: route.fulfill(**changed))
    page.goto(address)

    expect(page.get_by_text("this page needs the internet")).to_be_visible()
    assert console and all("integrity" in text for text in console)
    console.clear()
