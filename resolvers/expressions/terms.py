"""The leaves of an expression: literals, and references to an event's properties."""

import re

from lark import Token
from whenever import ItemizedDelta

from cql.rows import Property, PropertyType
from resolvers.errors import BadInput
from resolvers.expressions import values
from resolvers.expressions.syntax import Fault
from resolvers.expressions.values import Columns, Type, Typed, constant, unless_null
from resolvers.flattening.names import (
    STAR,
    Key,
    column_name,
    join_name,
    parse_name,
    quote,
    split_column,
)

_STEP = re.compile(r"\.(\$?\w+|\*)|\.?\[\s*('(?:[^'\\]|\\.)*')\s*\]", re.DOTALL)
_SUFFIXES = {type.value: type for type in PropertyType}
# A TimeSpan has a fixed length, as in TSI.
_SECONDS = {
    "years": 365 * 86_400,
    "months": 30 * 86_400,
    "weeks": 7 * 86_400,
    "days": 86_400,
    "hours": 3_600,
    "minutes": 60,
    "seconds": 1,
}


def _unquote(quoted: str) -> str:
    return re.sub(r"\\(['\\])", r"\1", quoted[1:-1])


def literal(token: Token) -> Typed:
    match token.type:
        case "NUMBER":
            return number(token, token)
        case "STRING":
            return constant(Type.STRING, _unquote(token) or None)
        case "DATETIME":
            return constant(Type.DATETIME, _datetime(token))
        case "TIMESPAN":
            return constant(Type.TIMESPAN, _timespan(token))
        case "NULL":
            return constant(Type.NULL, None)
    return constant(Type.BOOL, token.type == "TRUE")


def number(text: str, at: Token) -> Typed:
    if text.lstrip("-").isdigit() and values.as_long(int(text)) is not None:
        return constant(Type.LONG, int(text))
    if values.as_double(float(text)) is None:
        raise Fault(at, "this number is too large for a Double")
    return constant(Type.DOUBLE, float(text))


def _datetime(token: Token) -> int:
    try:
        moment = values.as_datetime(values.read_datetime(token[3:-1]))
    except ValueError:
        moment = None
    if moment is None:
        raise Fault(token, "a DateTime is written like dt'2025-03-09T10:00:00Z'")
    return moment


def _timespan(token: Token) -> int:
    try:
        parts = ItemizedDelta.parse_iso(token[3:-1])
    except ValueError:
        raise Fault(token, "a TimeSpan is written like ts'PT5M' or ts'P1DT12H'") from None
    seconds = sum(count * _SECONDS.get(unit, 0) for unit, count in parts.items())
    length = values.as_timespan(seconds * 1_000_000 + int(parts.get("nanoseconds", 0) / 1000))
    if length is None:
        raise Fault(token, "this TimeSpan is too long")
    return length


def event_reference(token: Token) -> Typed:
    if is_time(token):
        return Typed(Type.DATETIME, lambda time, columns: time * 1000)
    return _column(*property_of(token))


def property_of(token: Token) -> tuple[str, PropertyType]:
    """The name and the type that a reference spells."""
    steps = _STEP.findall(token)
    words = [word for word, _ in steps]
    if not steps:
        raise Fault(token, "name a property, as in $event.temperature.Double")
    if any(word.startswith("$") for word in words):
        raise Fault(
            token, "the time is $event.$ts; a key that starts with $ is written $event['$key']"
        )
    keys: list[Key] = [
        _unquote(quoted) if quoted else STAR if word == "*" else word for word, quoted in steps
    ]
    type = _SUFFIXES.get(words[-1].lower()) if len(keys) > 1 else None
    if type is PropertyType.DYNAMIC:
        raise Fault(token, "a dynamic column cannot be referred to; read it from `columns`")
    if type is None:
        _refuse_column_name(keys, token)
        return join_name(keys), PropertyType.DOUBLE
    return join_name(keys[:-1]), type


def is_time(reference: str) -> bool:
    return reference.lower() in ("$event.$ts", "$event.$ts.datetime")


def lacks_type(reference: str) -> bool:
    words = [word.lower() for word, _ in _STEP.findall(reference)]
    return bool(words) and words[0] != "$ts" and (len(words) == 1 or words[-1] not in _SUFFIXES)


def _refuse_column_name(keys: list[Key], token: Token) -> None:
    """Left alone, `$event.value_double` would be null for every event, unnoticed."""
    *parents, last = keys
    if last is STAR:
        return
    try:
        name, type = split_column(last)
        meant = [*parents, *parse_name(name)]
    except (ValueError, BadInput):
        return
    if type is PropertyType.DYNAMIC:
        advice = "and a dynamic column cannot be referred to"
    else:
        advice = f"so write {_spell(meant, type)}"
    raise Fault(
        token,
        f"this is a column's name, {advice} "
        f"(or {_spell(keys, PropertyType.DOUBLE)}, if the property itself is called so)",
    )


def _column(name: str, type: PropertyType) -> Typed:
    column = column_name(name, type)

    def read(time: int, columns: Columns) -> object:
        return columns.get(column)

    if type is PropertyType.DATETIME:
        return Typed(Type.DATETIME, unless_null(values.read_datetime, read))
    if type is not PropertyType.DOUBLE:
        return Typed(Type[type.name], read)
    long_column = column_name(name, PropertyType.LONG)

    def read_number(time: int, columns: Columns) -> float | None:
        value = columns.get(column)
        if value is None:
            value = columns.get(long_column)
        return None if value is None else float(value)

    return Typed(Type.DOUBLE, read_number)


def _spell(keys: list[Key], type: PropertyType) -> str:
    steps = (
        ".*" if key is STAR else f".{key}" if re.fullmatch(r"\w+", key) else f"[{quote(key)}]"
        for key in keys
    )
    return f"$event{''.join(steps)}.{Type[type.name]}"


def property_expression(property: Property) -> str | None:
    if property.type is PropertyType.DYNAMIC:
        return None
    return _spell(list(parse_name(property.name)), property.type)
