"""A mapping, checked and compiled once for all the events that use it."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import lru_cache
from itertools import combinations, takewhile
from typing import Any
from zoneinfo import ZoneInfo

from cql.rows import Mapping
from resolvers.base import limits
from resolvers.errors import BadInput
from resolvers.flattening.names import NAME_KEYS, STAR
from resolvers.flattening.paths import MEMBER_KEY, Getter, Index, Match, Path, getter, parse_path
from resolvers.flattening.times import check_pattern
from resolvers.flattening.values import shorten
from resolvers.timeline.zones import zone_name

ID_PROPERTIES = 3


class Role(Enum):
    TEXT = auto()  # always and only a string column
    TIME = auto()  # no column


# By key: a Role, or the Roles below that key.
Roles = dict[Any, Any]


@dataclass(slots=True)
class Branch:
    """The mapped paths as a tree of keys, which guides unrolling."""

    below: dict[str, "Branch"] = field(default_factory=dict)
    star: "Branch | None" = None
    unrolls_arrays: bool = False
    is_number: bool = False


@dataclass(frozen=True, slots=True)
class Plan:
    mapping: Mapping
    zone: ZoneInfo
    ids: tuple[Getter, ...]
    time: Getter | None
    temperature: Getter | None
    location: tuple[Getter, Getter] | None
    roles: Roles
    # None where no message can unroll.
    tree: Branch | None


def check_mapping(mapping: Mapping) -> None:
    """Raises BadInput, naming the field."""
    plan_for(mapping, True)


@lru_cache(maxsize=256)
def plan_for(mapping: Mapping, reads_ids: bool) -> Plan:
    _check_settings(mapping)
    ids = [_name("idProperties", name) for name in mapping.id_properties if reads_ids]
    times = [_name("timestampProperty", n) for n in [mapping.timestamp_property] if n is not None]
    temperature = _number("temperatureProperty", mapping.temperature_property)
    latitude = _number("latitudeProperty", mapping.latitude_property)
    longitude = _number("longitudeProperty", mapping.longitude_property)
    numbers = [path for path in (temperature, latitude, longitude) if path]

    names = ids + times
    if any(a[: len(b)] == b[: len(a)] for a, b in combinations(names, 2)):
        raise BadInput(
            "idProperties and timestampProperty must all be different properties, "
            "and none may lie inside another."
        )
    may_unroll = any(len(path) > 1 or MEMBER_KEY in path for path in names) or any(
        STAR in path for path in numbers
    )
    return Plan(
        mapping,
        ZoneInfo(zone_name(mapping.time_zone)),
        ids=tuple(map(getter, ids)),
        time=getter(times[0]) if times else None,
        temperature=getter(temperature) if temperature else None,
        location=(getter(latitude), getter(longitude)) if latitude and longitude else None,
        roles=_roles(ids, times, numbers),
        tree=_tree(names, numbers) if may_unroll else None,
    )


def _check_settings(mapping: Mapping) -> None:
    if len(mapping.id_properties) > ID_PROPERTIES:
        raise BadInput(f"idProperties takes at most {ID_PROPERTIES} properties.")
    with _blaming("timeZone"):
        zone_name(mapping.time_zone)
    if mapping.timestamp_format is not None:
        with _blaming(f'timestampFormat "{shorten(mapping.timestamp_format)}"'):
            check_pattern(mapping.timestamp_format)
    low, high = mapping.min_temperature, mapping.max_temperature
    if not all(bound is None or math.isfinite(bound) for bound in (low, high)):
        raise BadInput("minTemperature and maxTemperature must be finite numbers.")
    if low is not None and high is not None and low > high:
        raise BadInput(f"minTemperature ({low:g}) is above maxTemperature ({high:g}).")
    if (mapping.latitude_property is None) != (mapping.longitude_property is None):
        raise BadInput("Give both latitudeProperty and longitudeProperty, or neither.")


@contextmanager
def _blaming(field_name: str) -> Iterator[None]:
    try:
        yield
    except BadInput as error:
        raise BadInput(f"{field_name}: {error}") from None


def _parse(text: str) -> Path:
    if len(text) > limits.TEXT_LENGTH:
        raise BadInput(f"a property's name may have {limits.TEXT_LENGTH:,} characters.")
    path = parse_path(text)
    if len(_before_pick(path)) > NAME_KEYS:
        raise BadInput(f'"{text}" has more than {NAME_KEYS} keys.')
    return path


def _name(field_name: str, text: str) -> Path:
    """The path to an ID or a time. A `*` at its end is the member's key."""
    with _blaming(field_name):
        path = _parse(text)
        if _before_pick(path) != path:
            raise BadInput(
                f'"{text}" picks from an array, which only the temperature and the location may. '
                "Leave the pick out, and the array gives one event for each element."
            )
    return (*path[:-1], MEMBER_KEY) if path[-1] is STAR else path


def _number(field_name: str, text: str | None) -> Path | None:
    if text is None:
        return None
    with _blaming(field_name):
        path = _parse(text)
        if STAR in path[len(_before_pick(path)) :]:
            raise BadInput(f'"{text}" has a * after a pick from an array.')
    return path


def _before_pick(path: Path) -> Path:
    return tuple(takewhile(lambda step: not isinstance(step, Index | Match), path))


def _roles(ids: list[Path], times: list[Path], numbers: list[Path]) -> Roles:
    member_keys = [
        (*path[:at], MEMBER_KEY)
        for path in ids + times + numbers
        for at, step in enumerate(path)
        if step is STAR
    ]
    roles: Roles = {}
    for paths, role in ((member_keys, Role.TEXT), (ids, Role.TEXT), (times, Role.TIME)):
        for *parents, last in paths:
            level = roles
            for key in parents:
                if not isinstance(level.get(key), dict):
                    level[key] = {}
                level = level[key]
            level[last] = role
    return roles


def _tree(names: list[Path], numbers: list[Path]) -> Branch:
    root = Branch()
    for path in names:
        branches = _grow(root, path)
        for branch in branches if path[-1] is MEMBER_KEY else branches[:-1]:
            branch.unrolls_arrays = True
    for path in numbers:
        if _before_pick(path) == path:
            _grow(root, path)[-1].is_number = True
        else:
            _grow(root, _before_pick(path))
    return root


def _grow(branch: Branch, path: Path) -> list[Branch]:
    branches = []
    for step in path:
        if isinstance(step, str):
            branch = branch.below.setdefault(step, Branch())
        else:
            branch.star = branch.star or Branch()
            branch = branch.star
        branches.append(branch)
    return branches
