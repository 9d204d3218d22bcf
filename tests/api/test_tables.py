"""Each resolver reads its one table, and the migrations build the tables that are declared."""

import re
from collections import Counter
from pathlib import Path

import pytest
from graphql import GraphQLObjectType, get_named_type, is_leaf_type, is_required_argument

from cql.cassandra.connection import connect
from cql.tables import TABLES
from graph.schema.build import SCHEMA
from resolvers.settings import Settings
from tests.support.inside import inside
from tests.support.readings import at, reading

CONTRACT = Path(__file__).parents[1] / "released" / "schema.graphql"


def marked_tables():
    marked = {}
    for type_name, body in re.findall(
        r"^type (\w+)[^{\n]*\{\n(.*?)^\}", CONTRACT.read_text(), re.M | re.S
    ):
        for field, table in re.findall(r"^  (\w+).* # (\w+)(?:, batched)?$", body, re.M):
            marked[type_name, field] = {table}
    return marked | {("Query", "node"): {"networks", "sensors_by_network"}}


def every_field(arguments):
    """Each field that a query can reach: its name, the query around it, and its selection."""
    waiting, seen = [(SCHEMA._schema.query_type, "{ %s }")], set()
    for parent, around in waiting:
        for name, field in parent.fields.items():
            given = [
                f"{n}: {arguments[n]}" for n, a in field.args.items() if is_required_argument(a)
            ]
            call = arguments.get(f"{parent.name}.{name}") or name + (
                f"({', '.join(given)})" if given else ""
            )
            child = get_named_type(field.type)
            yield (
                (parent.name, name),
                around,
                call if is_leaf_type(child) else f"{call} {{ __typename }}",
            )
            # Stored rows lead everywhere, and a look-up by name would be remembered.
            is_way_down = name not in (
                "network",
                "sensor",
                "regions",
                "edges",
            ) or child.name.endswith(("Edge", "Region"))
            is_stored = parent.name != "Preview" or child.name == "Problem"
            if (
                isinstance(child, GraphQLObjectType)
                and child not in seen
                and is_way_down
                and is_stored
            ):
                seen.add(child)
                waiting.append((child, around % f"{call} {{ %s }}"))


def test_each_field_reads_its_own_table_and_no_other(api, server):
    network = api.create_network(region="one table")
    cursor = api.network(network, "arrivals { cursor }")["arrivals"]["cursor"]
    api.ingest(network, [reading("a", at(), 1), {"no": "id"}])
    described = '{name: "a", characteristics: [{name: "n", value: "v"}]}'
    api.data(f'mutation {{ putSensors(network: "{network}", sensors: [{described}]) {{ id }} }}')
    api.create_key("READ")
    arguments = {
        "Query.networks": 'networks(region: "one table", first: 10000)',
        "Network.sensor": 'sensor(name: "a")',
        "Network.arrivals": f'arrivals(after: "{cursor}")',
        "name": f'"{network}"',
        "id": f'"{api.sensor(network, "a", "id")["id"]}"',
        "payload": f'[{{id: "a", timestamp: "{at()}", temperature: 1}}, {{}}]',
        "from": f'"{at()}"',
        "to": f'"{at(60)}"',
        "variables": '[{name: "n", aggregation: "count()"}]',
        "expression": '"1"',
    }

    async def tables_by_field(service):
        async def tables(query):
            service.engine.reads.clear()
            data = await service.data(query)
            return data, Counter(table for table, _ in service.engine.reads)

        found = {}
        for field, around, selection in every_field(arguments):
            data, with_it = await tables(around % f"it: {selection}")
            assert "'it':" in str(data), f"nothing has the field {field}"
            found[field] = set(with_it - (await tables(around % "__typename"))[1])
        return found

    found, marked = inside(server, tables_by_field), marked_tables()
    del marked["Subscription", "temperatures"]
    assert {field: tables for field, tables in found.items() if tables} == marked
    only_of_mutations = {"Mutation", "Subscription", "IngestResult", "RetryResult", "NewApiKey"}
    assert {name for name, _ in found} | only_of_mutations == {
        name
        for name, kind in SCHEMA._schema.type_map.items()
        if isinstance(kind, GraphQLObjectType) and not name.startswith("__")
    }


def test_the_sensors_of_a_page_of_rows_are_one_read(api, server):
    network = api.create_network()
    api.ingest(
        network, [reading(f"s{n}", at(hours=hour), 1) for n in range(4) for hour in range(2)]
    )

    async def reads(service):
        await service.data(
            f'{{ network(name: "{network}") {{ hourlyTemperatures {{ '
            f"nodes {{ sensor {{ name }} }} }} }} }}"
        )
        return Counter(table for table, _ in service.engine.reads)

    assert inside(server, reads)["sensors_by_network"] == 1


@pytest.mark.parametrize("database", ["cassandra"], indirect=True)
def test_the_migrations_build_the_declared_tables(server):
    options = Settings(database=server.database).database_options()
    with connect(options).cluster as cluster:
        keyspace = cluster.metadata.keyspaces[options.keyspace]

    assert "NetworkTopologyStrategy" in keyspace.as_cql_query()
    assert set(keyspace.tables) == {table.name for table in TABLES} | {"migrations"}
    for table in TABLES:
        built = keyspace.tables[table.name]
        assert {name: column.cql_type for name, column in built.columns.items()} == {
            name: kind.value for name, kind in table.kinds.items()
        }
        assert [column.name for column in built.partition_key] == list(table.partition)
        assert [(column.name, column.is_reversed) for column in built.clustering_key] == [
            (name, name in table.descending) for name in table.clustering
        ]
        assert built.options["default_time_to_live"] == table.ttl_seconds
        assert built.options["compaction"]["class"].endswith("UnifiedCompactionStrategy")
        assert not built.indexes
