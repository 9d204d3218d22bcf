"""A mapping's paths: flattened names, which may also pick from arrays."""

import re
from collections.abc import Callable
from enum import Enum
from operator import methodcaller
from typing import Any, Final

from msgspec import Struct

from resolvers.flattening.names import QUOTED, Key, parse_name, read_key, unquote
from resolvers.flattening.values import Object, as_text


class MemberKey(Enum):
    """In an unrolled object, `STAR` holds one member's value and this holds its key."""

    MEMBER_KEY = "*"


MEMBER_KEY: Final = MemberKey.MEMBER_KEY


class Index(Struct, frozen=True):
    """`[1]`"""

    position: int

    def pick(self, value: object) -> object:
        if isinstance(value, list) and -len(value) <= self.position < len(value):
            return value[self.position]
        return None


class Match(Struct, frozen=True):
    """`[type='temperature']`. It also tests a lone object, such as an unrolled element."""

    keys: tuple[Key, ...]
    text: str

    def pick(self, value: object) -> object:
        for element in value if isinstance(value, list) else [value]:
            if as_text(follow(element, self.keys)) == self.text:
                return element
        return None


Step = Key | MemberKey | Index | Match
Path = tuple[Step, ...]
Getter = Callable[[Object], Any]

_INDEX = re.compile(r"\[(-?[0-9]{1,9})\]")
_MATCH = re.compile(
    rf"\[\s*(?:{QUOTED}|([^\[\]\\'=]+))\s*=\s*(?:{QUOTED}|(-?[0-9]+(?:\.[0-9]+)?))\s*\]"
)


def parse_path(text: str) -> Path:
    steps: list[Step] = []
    position = 0
    while position < len(text) or not steps:
        if steps and (found := _INDEX.match(text, position)):
            steps.append(Index(int(found[1])))
            position = found.end()
        elif found := _MATCH.match(text, position):
            key, name, quoted, number = found.groups()
            keys = parse_name(name.strip()) if name else (unquote(key),)
            steps.append(Match(keys, number or unquote(quoted)))
            position = found.end()
        else:
            step, position = read_key(text, position)
            steps.append(step)
    return tuple(steps)


def follow(value: object, path: Path) -> Any:
    """What stands at the path, or None."""
    for step in path:
        if isinstance(step, Index | Match):
            value = step.pick(value)
        elif type(value) is dict:
            value = value.get(step)
        else:
            return None
    return value


def getter(path: Path) -> Getter:
    if len(path) == 1 and isinstance(path[0], str):
        return methodcaller("get", path[0])
    return lambda event: follow(event, path)
