"""A payload, turned into events. Every message is accepted or rejected with a reason."""

from collections.abc import Collection
from itertools import islice

from cql.rows import Mapping, Problem, ProblemCode, RejectedMessage
from resolvers.base import limits
from resolvers.errors import BadInput
from resolvers.flattening.columns import Columns, ColumnWriter, widen
from resolvers.flattening.fields import FieldReader
from resolvers.flattening.payloads import (
    TOO_DEEP,
    Messages,
    nested_too_deep,
    read_kept_message,
    read_payload,
)
from resolvers.flattening.plan import Plan, plan_for
from resolvers.flattening.results import (
    Event,
    Flattened,
    Place,
    Rejection,
    pointer_to,
    too_many_events,
)
from resolvers.flattening.retrying import Wanted, problems_to_keep
from resolvers.flattening.unrolling import Fan, Unroller, fans_in
from resolvers.flattening.values import Object, nesting, shorten, show
from resolvers.timeline.times import write_time


def flatten(
    payload: object,
    mapping: Mapping,
    *,
    sensor: str | None,
    received_at: int,
    now: int,
    only: Collection[str] | None = None,
    refused_sensors: Collection[str] = (),
) -> Flattened:
    """`payload` is decoded JSON, or a string of JSON or JSON Lines.

    To retry a kept message, give its text, and as `only` the pointers of its rejections.
    Raises BadInput or LimitExceeded where the fault is the whole request's.
    """
    if sensor is None and not mapping.id_properties:
        raise BadInput("The mapping has no idProperties, so each call must name its `sensor`.")
    if sensor is not None and not 0 < len(sensor) <= limits.SENSOR_NAME_LENGTH:
        raise BadInput(f"`sensor` must have 1 to {limits.SENSOR_NAME_LENGTH:,} characters.")
    plan = plan_for(mapping, sensor is None)
    try:
        is_retry = only is not None and isinstance(payload, str)
        messages = read_kept_message(str(payload)) if is_retry else read_payload(payload)
        wanted = Wanted(only) if only else None
        return _Run(messages, plan, sensor, received_at, now, wanted, refused_sensors).flatten()
    except RecursionError:
        raise nested_too_deep() from None
    except UnicodeEncodeError:
        raise BadInput("The payload holds half of a surrogate pair, which is not text.") from None


class _Run:
    def __init__(
        self,
        messages: Messages,
        plan: Plan,
        sensor: str | None,
        received_at: int,
        now: int,
        wanted: Wanted | None,
        refused_sensors: Collection[str],
    ) -> None:
        self._messages = messages
        self._plan = plan
        self._sensor = sensor
        self._received_at = received_at
        self._wanted = wanted
        self._refused_sensors = frozenset(refused_sensors)
        self._fields = FieldReader(plan, received_at, now)
        self._writer = ColumnWriter(plan.roles, plan.zone)
        self._unroller = Unroller(wanted)
        self._result = Flattened()
        self._first_event: Object | None = None
        self._any_replaced = False
        # The message in hand, and its rejections.
        self._index = 0
        self._problems: list[Problem] = []

    def flatten(self) -> Flattened:
        tree = self._plan.tree
        events = self._result.events
        listed: Columns = {}
        for index, message in enumerate(self._messages.values):
            self._index = index
            accepted_before = len(events)
            if type(message) is not dict:
                self._reject((), _not_an_object(message))
                columns = None
            elif tree and (fans := fans_in(message, tree)):
                columns = self._add_unrolled(message, fans)
            else:
                columns = self._add(message, ())
            if columns and len(listed) <= limits.PROPERTIES_PER_NETWORK:
                listed.update(columns)
            if self._problems:
                self._keep_message(whole=len(events) == accepted_before)
        self._check_count()
        self._list_properties(listed)
        self._conclude_temperatures()
        return self._result

    def _add_unrolled(self, message: Object, fans: list[Fan]) -> Columns:
        used: Columns = {}
        if nesting(message) > limits.JSON_NESTING:
            self._reject((), Rejection(ProblemCode.TOO_LARGE, f"The message {TOO_DEEP}"))
            return used
        start = len(self._result.events)
        self._writer.doubles.clear()
        for place, event in self._unroller.events(message, fans):
            if isinstance(event, Rejection):
                self._reject(place, event)
            elif columns := self._add(event, place):
                used.update(columns)
            self._check_count()
        if mixed := self._writer.doubles & used.keys():
            used.clear()
            for stored in self._result.events[start:]:
                columns, stored.cell = widen(stored.cell, mixed)
                used.update(columns)
        return used

    def _add(self, event: Object, place: Place) -> Columns | None:
        """The event's columns, or None if it is rejected."""
        plan, fields, result = self._plan, self._fields, self._result
        try:
            sensor = self._sensor or fields.sensor(event)
            time = fields.time(event)
            columns, cell, digest = self._writer.write(event)
            if sensor in self._refused_sensors:
                raise _no_room_for(sensor)
        except Rejection as rejection:
            fields.warnings.clear()
            self._reject(place, rejection)
            return None

        celsius = fields.celsius(plan.temperature(event)) if plan.temperature else None
        if celsius is None:
            self._first_event = self._first_event or event
        elif result.temperatures.setdefault((sensor, time), celsius) != celsius:
            self._replace_temperature(sensor, time, celsius)
        if plan.location and (location := fields.location(event, plan.location)):
            result.locations[sensor] = location
        result.events.append(Event(sensor, time, digest, cell, celsius))
        if fields.warnings or self._writer.overflows:
            self._report_warnings(place)
        return columns

    def _replace_temperature(self, sensor: str, time: int, celsius: float) -> None:
        self._result.temperatures[sensor, time] = celsius
        self._any_replaced = True
        message = (
            f'An earlier event gives "{shorten(sensor)}" another temperature at '
            f"{write_time(time)}. The later one counts. If these are two sensors, add to "
            "idProperties."
        )
        self._fields.warnings.append((ProblemCode.TEMPERATURE_REPLACED, message))

    def _report_warnings(self, place: Place) -> None:
        pointer = self._in_payload(pointer_to(place))
        self._writer.spend(len(pointer))
        for name in self._writer.overflows:
            message = f'"{name}" holds a number too large for a float, which is left out.'
            self._result.warn(Problem(ProblemCode.BAD_VALUE, message, pointer))
        for code, message in self._fields.warnings:
            self._result.warn(Problem(code, message, pointer))
        self._fields.warnings.clear()

    def _reject(self, place: Place, rejection: Rejection) -> None:
        code, message, pointer = rejection.code, rejection.message, pointer_to(place)
        self._writer.spend(len(pointer))
        self._result.reject(Problem(code, message, self._in_payload(pointer)))
        pointers = self._wanted.pointers_to_keep(pointer) if self._wanted else [pointer]
        self._problems += [Problem(code, message, kept) for kept in pointers]

    def _in_payload(self, pointer: str) -> str:
        return f"/{self._index}{pointer}" if self._messages.indexed else pointer

    def _keep_message(self, *, whole: bool) -> None:
        problems = problems_to_keep(self._problems, whole_message=whole and not self._wanted)
        text = self._messages.text_of(self._index)
        kept = RejectedMessage(self._received_at, text, problems, self._sensor)
        self._result.rejected_messages.append(kept)
        self._problems.clear()

    def _check_count(self) -> None:
        if len(self._result.events) + self._result.rejected > limits.EVENTS_PER_REQUEST:
            raise too_many_events()

    def _list_properties(self, columns: Columns) -> None:
        most = limits.PROPERTIES_PER_NETWORK
        self._result.properties = self._writer.properties(islice(columns, most))
        if len(columns) > most:
            message = f"The events have more than {most:,} columns. The rest are stored, unlisted."
            self._result.warn(Problem(ProblemCode.TOO_MANY_PROPERTIES, message, ""))

    def _conclude_temperatures(self) -> None:
        result = self._result
        if self._any_replaced:
            for event in result.events:
                if event.celsius is not None:
                    event.celsius = result.temperatures[event.sensor, event.time]
        wanted = self._plan.mapping.temperature_property
        if wanted and self._first_event is not None and not self._fields.saw_temperature:
            looked_in = self._fields.hints.absent(wanted, self._first_event)
            message = f"No event has a temperature in {looked_in}."
            result.warn(Problem(ProblemCode.NO_TEMPERATURE, message, ""))


def _not_an_object(message: object) -> Rejection:
    if isinstance(message, Rejection):
        return message
    return Rejection(
        ProblemCode.NOT_AN_OBJECT, f"A message must be a JSON object, and this is {show(message)}."
    )


def _no_room_for(sensor: str) -> Rejection:
    return Rejection(
        ProblemCode.TOO_MANY_SENSORS,
        f'"{shorten(sensor)}" is a new sensor, and the network is at its limit of '
        f"{limits.SENSORS_PER_NETWORK:,}. Check idProperties, or delete sensors.",
    )
