"""The columns that a network's events have had."""

from cql.engine import Span
from cql.rows import NetworkRow, Property, PropertyType
from cql.tables import PROPERTIES_BY_NETWORK
from resolvers.base.paging import Cursors, Name, Page, PageRequest
from resolvers.context import reads
from resolvers.stores.reader import Reader, successor


@reads(PROPERTIES_BY_NETWORK)
async def page(
    table: Reader[tuple[str, str]], network: NetworkRow, asked: PageRequest
) -> Page[Property]:
    cursors = Cursors(tuple[Name], "properties", network.id)
    after = cursors.read(asked.after)
    found = (
        [Property(name, PropertyType(column.rpartition("_")[2]), column) for column, name in rows]
        async for rows in table.scan(
            [((network.id,), Span(after and successor(after[0])))], want=asked.want
        )
    )
    properties = await asked.fill(found, lambda listed: cursors.write((listed.column,)), _size)
    table.keep(sum(map(_size, properties.nodes)))
    return properties


def _size(listed: Property) -> int:
    return len(listed.name)
