"""What the raw rows say, for a pass and for `isotherm check`."""

from collections.abc import Iterable, Sequence
from typing import Any

from msgspec import Struct

from cql.engine import Engine, Span
from cql.tables import TEMPERATURES_BY_SENSOR, Table
from resolvers.stores import summaries
from resolvers.stores.reader import Reader, Slice

# Most sensors have fewer readings in a span; the others are read one by one.
FIRST_ROWS = 500

TimedValue = tuple[int, float]


class Summarized(Struct, gc=False):
    cells: dict[int, bytes]
    oldest: TimedValue | None = None
    newest: TimedValue | None = None


async def summarize(
    engine: Engine, network_id: bytes, sensors: Sequence[str], day: int, span: Span
) -> list[Summarized]:
    """Each sensor's readings in a span of whole hours."""
    keys = [(network_id, sensor, day) for sensor in sensors]
    found = []
    for key, rows in zip(
        keys, await engine.read_each(TEMPERATURES_BY_SENSOR, keys, span, FIRST_ROWS), strict=True
    ):
        if not rows:
            found.append(Summarized({}))
            continue
        times, values = map(list, zip(*rows, strict=True))
        if len(rows) == FIRST_ROWS:
            rest = (key, Span(span.start, times[-1]))
            async for page in Reader(engine, TEMPERATURES_BY_SENSOR).scan([rest]):
                more_times, more_values = zip(*page, strict=True)
                times += more_times
                values += more_values
        times.reverse()
        values.reverse()
        found.append(Summarized(summaries.summarize(times, values), (times[0], values[0]), rows[0]))
    return found


async def first_row(
    engine: Engine, table: Table[Any], slices: Iterable[Slice], reverse: bool = False
) -> Any:
    async for rows in Reader(engine, table).scan(slices, reverse, want=1):
        return rows[0]
    return None
