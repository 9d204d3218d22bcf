"""Clients of the subscription, over each of its transports."""

import json
from contextlib import contextmanager

from websockets.sync.client import connect

SUBSCRIBE = """subscription($network: String!, $sensors: [String!], $after: String) {
  temperatures(network: $network, sensors: $sensors, after: $after) {
    cursor readings { sensorName timestamp value } } }"""


@contextmanager
def socket(api, **options):
    """A WebSocket that has sent `connection_init` with the client's key."""
    url = api.url.replace("http", "ws") + "/graphql"
    with connect(url, subprotocols=["graphql-transport-ws"], max_size=None, **options) as opened:
        payload = {"Authorization": f"Bearer {api.key}"} if api.key else {}
        opened.send(json.dumps({"type": "connection_init", "payload": payload}))
        yield opened


def operate(opened, query, operation_id="1", **variables):
    payload = {"query": query, "variables": variables}
    opened.send(json.dumps({"type": "subscribe", "id": operation_id, "payload": payload}))


def receive(opened):
    return json.loads(opened.recv(timeout=60))


@contextmanager
def over_websocket(api, query=SUBSCRIBE, **variables):
    """The operation's results, each with `data` or `errors`."""

    def results(opened):
        while (message := receive(opened))["type"] == "next":
            yield message["payload"]
        if message["type"] == "error":
            yield {"errors": message["payload"]}

    with socket(api) as opened:
        assert receive(opened) == {"type": "connection_ack"}
        operate(opened, query, **variables)
        yield results(opened)


@contextmanager
def over_sse(api, query=SUBSCRIBE, **variables):
    body = {"query": query, "variables": variables}
    with api.http.stream(
        "POST", "/graphql", json=body, headers={"Accept": "text/event-stream"}
    ) as response:
        lines = response.iter_lines()
        yield (json.loads(line[6:]) for line in lines if line.startswith("data: {"))


def take(results, count):
    """The next readings as tuples, at least `count` of them, and the cursor after them."""
    readings = []
    while True:
        batch = next(results)["data"]["temperatures"]
        readings += [tuple(each.values()) for each in batch["readings"]]
        if len(readings) >= count:
            return readings, batch["cursor"]


def ending(results):
    """The code of the error that ends the results."""
    return list(results)[-1]["errors"][0]["extensions"]["code"]
