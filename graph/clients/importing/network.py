"""The network that is imported into, as far as the key can see it."""

from datetime import UTC, datetime
from typing import Any

import click
import msgspec

from cql.rows import Mapping
from graph.clients.api import ApiError, Client
from graph.clients.importing.records import MappingFields, Record
from resolvers.flattening.names import spell_key

_MAPPING = """{
  idProperties timestampProperty temperatureProperty unit timeZone timestampFormat
  arrivalTimeFallback latitudeProperty longitudeProperty
}"""
_PROBLEMS = "rejections { code message pointer } warnings { code message pointer }"
_PARAMETERS = "$payload: JSON!, $mapping: MappingInput, $sensor: String, $receivedAt: DateTime"
_ARGUMENTS = "payload: $payload, mapping: $mapping, sensor: $sensor, receivedAt: $receivedAt"

_FIND = f"query ($name: String!) {{ network(name: $name) {{ mapping {_MAPPING} }} }}"
_CREATE = "mutation ($input: NetworkInput!) { createNetwork(input: $input) { name } }"
_SUGGEST = f"query ($payload: JSON!) {{ suggestMappings(payload: $payload) {_MAPPING} }}"
_INGEST = f"""mutation ($network: String!, {_PARAMETERS}) {{
  ingest(network: $network, {_ARGUMENTS}) {{ accepted temperatures rejected {_PROBLEMS} }}
}}"""
_PREVIEW = f"""query ($network: String, $unit: Unit!, {_PARAMETERS}) {{
  preview(network: $network, {_ARGUMENTS}) {{
    events {{ timestamp }}
    temperatures {{ sensorName timestamp value(unit: $unit) }}
    properties {{ name type column }}
    {_PROBLEMS}
  }}
}}"""
_SETTLE = """mutation ($network: String!) {
  ingest(network: $network, payload: [], sensor: "-", settle: true) { accepted }
}"""

_DEFAULTS: MappingFields = {
    "idProperties": list(Mapping().id_properties),
    "timestampProperty": Mapping().timestamp_property,
    "temperatureProperty": Mapping().temperature_property,
    "unit": Mapping().unit.value,
    "timeZone": Mapping().time_zone,
}
_PROBE_TIME = 1_000_000_000


class Network:
    def __init__(self, client: Client, name: str | None, sensor: str | None) -> None:
        self.name = name
        self._client = client
        self._sensor = sensor
        # One for the whole run, so that a request sent again doubles nothing.
        self._received_at = datetime.now(UTC).isoformat(timespec="milliseconds")
        self.exists = False
        # None for a key that may ingest but not read.
        self.mapping: MappingFields | None = _DEFAULTS
        if name is not None:
            self._look_up(name)

    def _look_up(self, name: str) -> None:
        try:
            found = self._client.query(_FIND, name=name)["network"]
        except ApiError as error:
            if error.code != "FORBIDDEN":
                raise
            self.exists, self.mapping = True, None
        else:
            if found:
                self.exists, self.mapping = True, found["mapping"]

    def create(self, region: str, mapping: MappingFields) -> None:
        try:
            self._client.query(
                _CREATE, input={"name": self.name, "region": region, "mapping": mapping}
            )
        except ApiError as error:
            # By an import beside this one, or by a try whose answer was lost.
            if error.code != "ALREADY_EXISTS":
                raise
        else:
            click.echo(f'Created the network "{self.name}" in {region}.')
        self.exists = True

    def ingest(self, records: list[Record], mapping: MappingFields) -> dict[str, Any]:
        variables = self._variables(records, mapping)
        return dict(self._client.query(_INGEST, network=self.name, **variables)["ingest"])

    def preview(self, records: list[Record], mapping: MappingFields) -> dict[str, Any]:
        answer = self._client.query(
            _PREVIEW,
            network=self.name if self.exists else None,
            unit=self.unit(mapping),
            **self._variables(records, mapping),
        )
        return dict(answer["preview"])

    def unit(self, mapping: MappingFields) -> str:
        return str((_DEFAULTS | (self.mapping or {}) | mapping)["unit"])

    def suggest(self, records: list[Record]) -> list[MappingFields]:
        return list(self._client.query(_SUGGEST, payload=_payload(records))["suggestMappings"])

    def settle(self) -> None:
        self._client.query(_SETTLE, network=self.name)

    def probe(self, titles: list[str], mapping: MappingFields) -> MappingFields:
        """Previews a row of epoch times: IDs come back as text, and the time as no column."""
        row = dict.fromkeys(titles, _PROBE_TIME)
        preview = self.preview([Record(0, msgspec.json.encode(row).decode())], mapping)
        if not preview["events"]:
            return {}
        types = {column["name"]: column["type"] for column in preview["properties"]}
        if "*" in types:
            return {}
        names = list(map(spell_key, titles))
        return {
            "idProperties": [name for name in names if types.get(name) == "STRING"],
            "timestampProperty": next((name for name in names if name not in types), None),
        }

    def _variables(self, records: list[Record], mapping: MappingFields) -> dict[str, object]:
        return {
            "payload": _payload(records),
            "mapping": mapping | msgspec.json.decode(records[0].mapping),
            "sensor": self._sensor or records[0].sensor,
            "receivedAt": self._received_at,
        }


def _payload(records: list[Record]) -> str:
    return f"[{','.join(record.json for record in records)}]"
