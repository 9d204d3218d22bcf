"""A message, unrolled into its events.

An event is a copy of its message in which each unrolled array is replaced by one element, and
the members under a `*` by one of them: its value under STAR, and its key under MEMBER_KEY.
"""

from collections.abc import Callable, Iterator
from typing import Any

import msgspec

from cql.rows import ProblemCode
from resolvers.base import limits
from resolvers.flattening.names import STAR
from resolvers.flattening.paths import MEMBER_KEY
from resolvers.flattening.plan import Branch
from resolvers.flattening.results import (
    Place,
    Rejection,
    pointer_to,
    too_many_bytes,
    too_many_events,
)
from resolvers.flattening.retrying import Wanted
from resolvers.flattening.values import Object, as_number, shorten


class Fan(msgspec.Struct):
    """An array, or an object under a `*`, that gives an event for each member."""

    keys: tuple[str, ...]
    members: dict[Any, Any]
    branch: Branch
    # The object's other members. None for an array.
    beside: Object | None = None


def fans_in(value: object, branch: Branch, keys: tuple[str, ...] = ()) -> list[Fan]:
    """The outermost places at which the value unrolls."""
    if type(value) is list:
        if branch.unrolls_arrays and all(type(element) is dict for element in value):
            if len(value) > limits.EVENTS_PER_REQUEST:
                raise too_many_events()
            return [Fan(keys, dict(enumerate(value)), branch)]
        return []
    if type(value) is not dict:
        return []
    fans = []
    if star := branch.star:
        members = {k: v for k, v in value.items() if k not in branch.below and _is_member(v, star)}
        if members or not value:
            beside = {key: other for key, other in value.items() if key not in members}
            fans.append(Fan(keys, members, star, beside))
    for key, below in branch.below.items():
        inner = value.get(key)
        if type(inner) is dict or type(inner) is list:
            fans += fans_in(inner, below, (*keys, key))
    return fans


def _is_member(value: object, star: Branch) -> bool:
    if star.is_number:
        return as_number(value) is not None
    return isinstance(value, dict | list) and _holds(value, star)


def _holds(value: object, branch: Branch) -> bool:
    if not branch.below and not branch.star:
        return True
    if type(value) is list:
        return any(type(element) is dict and _holds(element, branch) for element in value)
    if type(value) is not dict:
        return False
    if branch.star and any(_is_member(member, branch.star) for member in value.values()):
        return True
    return any(key in value and _holds(value[key], below) for key, below in branch.below.items())


class Unroller:
    """Unrolls the messages of one request, and refuses before the copies grow past the limit."""

    def __init__(self, wanted: Wanted | None) -> None:
        self._wanted = wanted
        self._copied_bytes = 0

    def events(self, message: Object, fans: list[Fan]) -> Iterator[tuple[Place, Any]]:
        """Each event, or its Rejection, with its place in the message."""
        return self._unroll(message, fans, (), lambda event: event, 0)

    def _unroll(
        self,
        value: object,
        fans: list[Fan],
        place: Place,
        in_message: Callable[[object], object],
        bytes_around: int,
    ) -> Iterator[tuple[Place, Any]]:
        if len(fans) > 1:
            yield place, _ambiguous(place, fans)
            return
        [fan] = fans
        place += fan.keys
        steps = self._wanted.among(place, fan.members) if self._wanted else fan.members
        bytes_around += len(msgspec.json.encode(_replace(value, fan.keys, fan.beside)))
        self._copied_bytes += bytes_around * max(len(steps) - 1, 0)
        if self._copied_bytes > limits.UNROLLED_BYTES:
            raise too_many_bytes()

        for step in steps:

            def with_member(member: object, key: object = step) -> object:
                if fan.beside is not None:
                    member = {**fan.beside, STAR: member, MEMBER_KEY: key}
                return in_message(_replace(value, fan.keys, member))

            member = fan.members[step]
            if inner := fans_in(member, fan.branch):
                yield from self._unroll(member, inner, (*place, step), with_member, bytes_around)
            else:
                yield (*place, step), with_member(member)


def _replace(value: Any, keys: tuple[str, ...], new: object) -> object:
    return {**value, keys[0]: _replace(value[keys[0]], keys[1:], new)} if keys else new


def _ambiguous(place: Place, fans: list[Fan]) -> Rejection:
    first, second = (shorten(pointer_to(place + fan.keys)) or "the message" for fan in fans[:2])
    return Rejection(
        ProblemCode.AMBIGUOUS_ARRAYS,
        f"The mapping unrolls both {first} and {second}, which stand side by side. "
        "Take the ID and the time from one of them, or from outside both.",
    )
