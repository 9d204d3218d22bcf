import json
import re
from datetime import UTC, datetime, timedelta
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from tests.support.server import Server

pytestmark = pytest.mark.program

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def visit(page, demo):
    def go(key=demo.key, **fields):
        page.goto(f"{demo.url}/#{urlencode({'key': key, **fields})}")

    return go


def panel(page, title):
    return page.get_by_role("region", name=title)


def figure(page, label):
    return page.locator(".figure").filter(has_text=label).locator("strong")


def colours(canvas):
    """How many opaque colours a chart has painted."""
    return canvas.evaluate("""canvas => {
        const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
        return new Set(new Uint32Array(data.buffer).filter(pixel => pixel >>> 24 === 255)).size;
    }""")


def reading(sensor, temperature, at=None):
    timestamp = (at or datetime.now(UTC)).isoformat()
    return {"id": sensor, "timestamp": timestamp, "temperature": temperature}


def test_from_signing_in_to_a_sensors_events(page, demo):
    page.goto(demo.url)
    page.get_by_label("API key").fill(demo.key)
    page.keyboard.press("Enter")

    card = panel(page, "Europe").get_by_role("link", name="harbor-cold-store")
    assert colours(card.locator("canvas")) > 20
    card.click()
    assert colours(panel(page, "Heat map").locator("canvas")) > 20
    expect(panel(page, "Average").locator("canvas")).to_be_visible()
    expect(panel(page, "Positions").locator("circle")).to_have_count(12)
    expect(panel(page, "Sensors").get_by_role("listitem")).to_have_count(12)
    expect(panel(page, "Latest rejected messages")).to_contain_text("MISSING_ID")

    panel(page, "Sensors").get_by_role("link", name="freezer-3").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("freezer-3")
    rows = panel(page, "Events").locator("tbody tr")
    expect(rows).to_have_count(20)
    page.get_by_role("button", name="Older events").click()
    expect(rows).to_have_count(40)
    page.get_by_label("Filter events").fill("$event.doorOpen.Bool = true")
    page.keyboard.press("Enter")
    expect(panel(page, "Events")).not_to_contain_text("false")
    expect(rows.first).to_contain_text("true")

    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("API key")).to_be_visible()
    assert demo.key not in page.evaluate("JSON.stringify([sessionStorage, localStorage])")


def test_a_zoomed_chart_has_a_link_without_the_key(page, demo, visit):
    visit(network="ridge-forest", sensor="mast-01")
    area = page.locator(".u-over").bounding_box()
    page.mouse.move(area["x"] + 200, area["y"] + 50)
    page.mouse.down()
    page.mouse.move(area["x"] + 500, area["y"] + 50, steps=4)
    page.mouse.up()
    expect(page.locator(".range [aria-current=true]")).to_have_count(0)
    zoomed, link = page.locator(".caption").inner_text(), page.url
    assert "from=" in link and demo.key not in link

    colleague = page.context.new_page()
    colleague.goto(link)
    colleague.get_by_label("API key").fill(demo.key)
    colleague.keyboard.press("Enter")
    expect(colleague.locator(".caption")).to_have_text(zoomed)

    page.go_back()
    expect(page.locator(".range [aria-current=true]")).to_have_text("24h")


def test_a_drag_on_the_heat_map_zooms_and_a_click_opens_a_sensor_there(page, visit):
    visit(network="canal-greenhouse")
    cells = panel(page, "Heat map").locator(".u-over")
    cells.drag_to(cells, source_position={"x": 100, "y": 9}, target_position={"x": 300, "y": 9})
    expect(page.locator(".range [aria-current=true]")).to_have_count(0)
    expect(page.get_by_role("heading", level=1)).to_have_text("canal-greenhouse")
    zoomed = page.locator(".caption").inner_text()

    cells.click(position={"x": 200, "y": 9})
    expect(page.get_by_role("heading", level=1)).to_have_text("bay-1")
    expect(page.locator(".caption")).to_have_text(zoomed)


def test_the_keyboard_keeps_its_place_while_zooming(page, visit):
    visit(network="canal-greenhouse")
    page.get_by_role("button", name="Zoom in").focus()
    for _ in range(2):
        before = page.locator(".caption").inner_text()
        page.keyboard.press("Enter")
        expect(page.locator(".caption")).not_to_have_text(before)
        expect(page.get_by_role("button", name="Zoom in")).to_be_focused()


def test_readings_show_as_they_arrive_in_the_chosen_unit(page, admin, visit):
    network = admin.create_network()
    admin.ingest(network, reading("probe", 10))
    visit(network=network, sensor="probe")
    expect(page.locator(".live")).to_have_text("Live")
    expect(figure(page, "Highest")).to_have_text("10.0 °C")

    admin.ingest(network, reading("probe", 100))
    expect(figure(page, "Highest")).to_have_text("100.0 °C")
    page.get_by_role("button", name="°F").click()
    expect(figure(page, "Latest")).to_have_text("212.0 °F")

    # A late reading is drawn, but is not the latest.
    admin.ingest(network, reading("probe", -40, datetime.now(UTC) - timedelta(hours=1)))
    expect(figure(page, "Lowest")).to_have_text("\N{MINUS SIGN}40.0 °F")
    expect(figure(page, "Latest")).to_have_text("212.0 °F")


def test_a_page_left_open_outlives_a_restart_of_the_server(page, tmp_path, console):
    with Server(tmp_path) as server, server.api() as api:
        network = api.create_network()
        api.ingest(network, reading("probe", 10))
        page.goto(f"{server.url}/#key={server.key}&network={network}")
        expect(page.locator(".live")).to_have_text("Live")

        server.stop()
        expect(page.locator(".live")).to_have_text("Reconnecting")
        server.start()
        api.ingest(network, reading("probe", 11))
        expect(page.locator(".live")).to_have_text("Live", timeout=60_000)
        expect(figure(page, "Warmest")).to_have_text("11.0 °C")
        page.close()
    console[:] = [text for text in console if "ERR_CONNECTION" not in text]


def test_old_data_is_found_and_shown_in_local_time(page, admin, visit):
    network = admin.create_network()
    noon = datetime(2013, 6, 1, 12, tzinfo=UTC)
    events = [reading("EWR", n, noon - timedelta(hours=n)) for n in range(48)]
    admin.ingest(network, [event | {"serial": 2**63 - 1} for event in events])

    visit(network=network)
    expect(page.locator(".caption")).to_contain_text(re.compile("newest reading.*1 Jun 2013"))
    assert colours(panel(page, "Heat map").locator("canvas")) > 20
    panel(page, "Sensors").get_by_role("link", name="EWR").click()
    newest = panel(page, "Events").locator("tbody tr").first
    expect(newest).to_contain_text("1 Jun 2013, 17:45:00")
    expect(newest).to_contain_text("9223372036854775807")


def test_a_large_network_is_paged_searched_and_charted_in_part(page, admin, visit):
    network = admin.create_network()
    admin.ingest(network, [reading(f"s{n:04}", n % 30) for n in range(2000)])
    admin.ingest(network, reading("s0000", 5, datetime.now(UTC) - timedelta(days=20)))

    visit(network=network, range="1y")
    expect(page.locator(".notice")).to_contain_text("250 hours at a time")
    sensors = panel(page, "Sensors").get_by_role("listitem")
    expect(sensors).to_have_count(40)
    page.get_by_role("link", name="Next page").click()
    expect(sensors.first).to_contain_text("s0040")
    page.get_by_role("searchbox").fill("s199")
    page.keyboard.press("Enter")
    expect(sensors).to_have_count(10)
    expect(panel(page, "Heat map").locator("canvas")).to_be_visible()


def test_markup_in_names_stays_text(page, admin, visit):
    network = admin.create_network(region=MARKUP, latitudeProperty="lat", longitudeProperty="lon")
    admin.ingest(network, [reading(MARKUP, 5) | {MARKUP: MARKUP, "lat": 1, "lon": 2}, {MARKUP: 1}])

    visit()
    page.get_by_role("region", name=MARKUP).get_by_role("link", name=network).click()
    page.locator(".u-over").first.hover()
    expect(page.locator(".tooltip").first).to_contain_text(MARKUP)
    expect(panel(page, "Latest rejected messages")).to_contain_text(MARKUP)
    expect(page.locator("main img")).to_have_count(0)
    panel(page, "Sensors").get_by_title(MARKUP).click()
    expect(page.get_by_role("heading", level=1)).to_have_text(MARKUP)
    expect(panel(page, "Events").get_by_role("cell", name=MARKUP)).to_have_count(2)
    expect(page.locator("main img")).to_have_count(0)


def test_a_pasted_message_becomes_a_network(page, admin, visit):
    samples = [{"time": f"2025-03-01T1{n}:00:00Z", "tempF": 50} for n in range(4)]
    samples.append({"time": "never", "tempF": 51})
    visit(page="message")
    message = page.get_by_role("textbox", name="Message")
    result = panel(page, "What would be stored")

    message.fill('{"deviceId": "cellar",}')
    expect(result.get_by_role("alert")).to_contain_text("line 1")
    message.fill(json.dumps({"deviceId": "cellar", "samples": samples}))
    expect(page.get_by_label("Sensor ID")).to_have_value("deviceId")
    for shown in ["10.00 °C", "samples.tempF_long", "BAD_TIMESTAMP"]:
        expect(result).to_contain_text(shown)

    page.get_by_label("Name", exact=True).fill("pasted")
    page.get_by_label("Region").fill("Home")
    page.get_by_role("button", name="Create the network and send").click()
    page.get_by_role("link", name="Open pasted").click()
    expect(panel(page, "Sensors")).to_contain_text(re.compile(r"cellar.*10\.0\s°C"))
    assert admin.network("pasted", "mapping { timestampProperty unit }")["mapping"] == {
        "timestampProperty": "samples.time",
        "unit": "FAHRENHEIT",
    }


def test_a_suggested_scale_is_shown_and_applied(page, visit):
    visit(page="message")
    message = {"deviceId": "cellar", "time": "2025-03-01T10:00:00Z", "temp_x100": 2081}
    page.get_by_role("textbox", name="Message").fill(json.dumps(message))
    expect(page.get_by_label("Multiply the temperature by")).to_have_value("0.01")
    expect(panel(page, "What would be stored")).to_contain_text("20.81 °C")


def test_an_empty_network_fills_by_itself(page, admin, visit):
    network = admin.create_network()
    visit(network=network)
    expect(page.get_by_text("No readings yet")).to_be_visible()

    admin.ingest(network, reading("first", 21.5))
    expect(figure(page, "Warmest")).to_have_text("21.5 °C")


def test_what_is_absent_or_closed_is_named(page, admin, visit):
    key = admin.create_key("READ", networks=["ridge-forest"])["secret"]

    visit(key, network="harbor-cold-store")
    expect(page.get_by_role("alert")).to_contain_text("no network named “harbor-cold-store”")
    visit(key, network="ridge-forest", sensor="mast-99")
    expect(page.get_by_role("alert")).to_contain_text("no sensor named “mast-99”")
    visit(key, page="message")
    expect(page.get_by_text("This key cannot send")).to_be_visible()


def test_a_revoked_key_leads_back_to_signing_in(page, admin, visit, console):
    key = admin.create_key("READ")
    visit(key["secret"], network="ridge-forest", sensor="mast-01")
    expect(page.locator(".live")).to_have_text("Live")

    admin.data("mutation($id: ID!) { revokeApiKey(id: $id) }", id=key["id"])
    expect(page.get_by_label("API key")).to_be_visible()
    expect(page.get_by_role("alert")).to_contain_text("key")
    console[:] = [text for text in console if "status of 401" not in text]


def test_a_failed_request_can_be_tried_again(page, visit, console):
    page.route("**/graphql", lambda route: route.abort())
    visit(network="ridge-forest")
    expect(page.get_by_role("alert")).to_contain_text("The server does not answer")
    console.clear()

    page.unroute("**/graphql")
    page.get_by_role("button", name="Try again").click()
    expect(panel(page, "Heat map")).to_be_visible()


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"network": "ridge-forest"},
        {"network": "ridge-forest", "sensor": "mast-01"},
        {"page": "message"},
    ],
    ids=["networks", "network", "sensor", "message"],
)
def test_a_phone_needs_no_sideways_scrolling(page, visit, fields):
    page.set_viewport_size({"width": 360, "height": 740})
    visit(**fields)
    expect(page.locator("canvas, textarea").first).to_be_visible()

    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_the_theme_follows_the_system_until_one_is_chosen(page, visit):
    page.emulate_media(color_scheme="dark")
    visit()
    expect(page.locator("html")).to_have_css("color-scheme", "dark")

    page.get_by_role("button", name="Switch to the light theme").click()
    page.reload()
    expect(page.locator("html")).to_have_css("color-scheme", "light")
