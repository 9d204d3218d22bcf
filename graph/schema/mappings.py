"""Mappings, as they are given and shown."""

import strawberry

from cql.rows import Unit
from graph.schema.fields import attribute, optional

_ID = "One to three properties whose values name the sensor; none if every call gives `sensor`."
_TIMESTAMP = "The property with the event's time. Null: the time of arrival."
_TEMPERATURE = "The property with the temperature. Null: events have none."
_UNIT = "The scale of that property."
_ZONE = "The IANA zone of times that are written without an offset."
_FORMAT = "A strptime pattern, for times that are neither ISO 8601 nor epoch numbers."
_FALLBACK = (
    "Use the time of arrival where the timestamp is missing, instead of rejecting the event."
)
_MIN = "A reading below this, in `unit`, is kept as an event but is no temperature."
_MAX = "A reading above this, in `unit`, is kept as an event but is no temperature."
_LATITUDE = "The property in which a sensor reports its latitude."
_LONGITUDE = "The property in which a sensor reports its longitude."


@strawberry.type(description="Where a message keeps its sensor, time and temperature.")
class Mapping:
    id_properties: list[str] = attribute(_ID)
    timestamp_property: str | None = attribute(_TIMESTAMP)
    temperature_property: str | None = attribute(_TEMPERATURE)
    unit: Unit = attribute(_UNIT)
    time_zone: str = attribute(_ZONE)
    timestamp_format: str | None = attribute(_FORMAT)
    arrival_time_fallback: bool = attribute(_FALLBACK)
    min_temperature: float | None = attribute(_MIN)
    max_temperature: float | None = attribute(_MAX)
    latitude_property: str | None = attribute(_LATITUDE)
    longitude_property: str | None = attribute(_LONGITUDE)


@strawberry.input(
    description="Where a message keeps its sensor, time and temperature, by flattened names such "
    "as `values.time`. A field left out keeps the network's value, or the default where there is "
    "no network yet. Null clears an optional one."
)
class MappingInput:
    id_properties: list[str] | None = optional(f'{_ID} Default: ["id"].')
    timestamp_property: str | None = optional(f"{_TIMESTAMP} Default: timestamp.")
    temperature_property: str | None = optional(f"{_TEMPERATURE} Default: temperature.")
    unit: Unit | None = optional(f"{_UNIT} Default: CELSIUS.")
    time_zone: str | None = optional(f"{_ZONE} Default: UTC.")
    timestamp_format: str | None = optional(_FORMAT)
    arrival_time_fallback: bool | None = optional(f"{_FALLBACK} Default: false.")
    min_temperature: float | None = optional(_MIN)
    max_temperature: float | None = optional(_MAX)
    latitude_property: str | None = optional(_LATITUDE)
    longitude_property: str | None = optional(_LONGITUDE)
