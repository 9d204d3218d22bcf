"""Reads a network through the API, a page at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import groupby
from typing import Any

import click

from graph.clients.api import ApiError, Client
from graph.clients.archive.rebuilding import Event
from resolvers.base import limits
from resolvers.flattening.names import NAME_LENGTH

_EVENTS_PER_PAGE = 2_000
_PAGE_INFO = "pageInfo { hasNextPage endCursor }"
_NETWORK_PAGE = """
query ($network: String!, $first: Int!, $after: String) {
  network(name: $network) { page: %s(first: $first, after: $after) { nodes { %s } %s } }
}"""
_SENSOR_PAGE = """
query ($network: String!, $sensor: String!, $from: DateTime, $to: DateTime, $first: Int!,
       $after: String) {
  network(name: $network) { sensor(name: $sensor) {
    page: %s(from: $from, to: $to, order: OLDEST_FIRST, first: $first, after: $after) {
      nodes { %s } %s
    }
  } }
}"""
_SENSORS = _NETWORK_PAGE % ("sensors", "name", _PAGE_INFO)
_PROPERTIES = _NETWORK_PAGE % ("properties", "name column", _PAGE_INFO)
_TEMPERATURES = _SENSOR_PAGE % ("temperatures", "timestamp value", _PAGE_INFO)
_EVENTS = _SENSOR_PAGE % ("events", "timestamp columns", _PAGE_INFO)
_NETWORK = """
query ($network: String!) {
  network(name: $network) {
    sensorCount
    mapping {
      idProperties timestampProperty temperatureProperty unit timeZone timestampFormat
      arrivalTimeFallback minTemperature maxTemperature latitudeProperty longitudeProperty
    }
  }
}"""


@dataclass(frozen=True)
class Source:
    client: Client
    network: str
    start: datetime | None
    end: datetime | None

    def describe(self) -> dict[str, Any]:
        """The network's `sensorCount` and `mapping`."""
        return self._network(_NETWORK)

    def sensors(self) -> Iterator[str]:
        for page in self._pages(_SENSORS, 1_000):
            yield from (node["name"] for node in page)

    def full_names(self) -> dict[str, str]:
        """By column, for those whose names were cut."""
        return {
            node["column"]: node["name"]
            for page in self._pages(_PROPERTIES, 1_000)
            for node in page
            if len(node["name"]) > NAME_LENGTH
        }

    def temperatures(self, sensor: str) -> Iterator[list[dict[str, Any]]]:
        return self._pages(_TEMPERATURES, limits.PAGE_SIZE, **self._selection(sensor))

    def events(self, sensor: str) -> Iterator[list[Event]]:
        for page in self._pages(_EVENTS, _EVENTS_PER_PAGE, **self._selection(sensor)):
            yield [Event(sensor, node["timestamp"], node["columns"]) for node in page]

    def instants(self, sensor: str) -> Iterator[tuple[list[Event], float | None]]:
        """The sensor's events at each of their times, with the temperature that it has then."""
        readings: dict[str, float] = {}

        def events_with_readings() -> Iterator[tuple[Event, float | None]]:
            for page in filter(None, self.events(sensor)):
                # Read after the events, so that one which has only just arrived is not without.
                span = {"from": page[0].timestamp, "to": _just_after(page[-1].timestamp)}
                readings.clear()
                for found in self._pages(_TEMPERATURES, limits.PAGE_SIZE, sensor=sensor, **span):
                    readings.update((node["timestamp"], node["value"]) for node in found)
                yield from ((event, readings.get(event.timestamp)) for event in page)

        for _, group in groupby(events_with_readings(), lambda pair: pair[0].timestamp):
            events, temperatures = zip(*group, strict=True)
            yield list(events), temperatures[-1]

    def _selection(self, sensor: str) -> dict[str, object]:
        return {"sensor": sensor, "from": self.start, "to": self.end}

    def _pages(
        self, document: str, size: int, /, **variables: object
    ) -> Iterator[list[dict[str, Any]]]:
        after = None
        while True:
            try:
                parent = self._network(document, first=size, after=after, **variables)
            except ApiError as error:
                if error.code != "LIMIT_EXCEEDED" or size == 1:
                    raise
                size //= 2  # the server's limits are its operator's to set
                continue
            if "sensor" in variables and (parent := parent["sensor"]) is None:
                raise click.ClickException(
                    f'Network "{self.network}" has no sensor "{variables["sensor"]}".'
                )
            yield parent["page"]["nodes"]
            if not parent["page"]["pageInfo"]["hasNextPage"]:
                return
            after = parent["page"]["pageInfo"]["endCursor"]

    def _network(self, document: str, **variables: object) -> dict[str, Any]:
        answer = self.client.query(document, network=self.network, **variables)
        network: dict[str, Any] | None = answer["network"]
        if network is None:
            raise click.ClickException(f'There is no network "{self.network}" for this key.')
        return network


def _just_after(timestamp: str) -> str:
    return (datetime.fromisoformat(timestamp) + timedelta(milliseconds=1)).isoformat()
