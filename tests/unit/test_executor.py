"""The executor's fast path answers exactly as graphql-core's own executor does."""

import asyncio
import math
from inspect import isawaitable
from types import SimpleNamespace

import pytest
from graphql import (
    GraphQLField,
    GraphQLObjectType,
    GraphQLSchema,
    execute,
    get_named_type,
    is_leaf_type,
    parse,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import json

from cql.rows import EventRow, Problem, ProblemCode, Property, PropertyType, Reading
from graph.execution.executor import BudgetedExecutor
from graph.schema.build import SCHEMA
from resolvers.base.budget import Budget

TYPES = SCHEMA._schema.type_map
ARGUMENTS = {
    "unit": ["CELSIUS", "FAHRENHEIT", "$unit"],
    "names": ['["a_long"]', "null"],
    "expression": ['"$event.a.Long * 2"', '"1 +"'],
}


def mostly(good, *bad):
    """Now and then a value that its field's type cannot hold."""
    return st.integers(0, 11).flatmap(lambda roll: good if roll else st.sampled_from([None, *bad]))


def lists(items):
    return mostly(
        st.lists(mostly(items), max_size=4) | st.tuples(items),
        "text",
        ValueError("a list's fault"),
    )


TEXTS = mostly(st.text(max_size=3), 7, True, b"bytes")
TIMES = mostly(st.integers(-(2**41), 2**42), "soon", 2**70)
FLOATS = mostly(
    st.floats(-300, 300), math.nan, math.inf, 1e308, 3, True, "2.5", ValueError("a value's fault")
)
COLUMNS = lists(FLOATS)
READINGS = st.builds(Reading, st.none(), TEXTS, TIMES, FLOATS)
PROBLEMS = st.builds(Problem, mostly(st.sampled_from(ProblemCode), "OTHER"), TEXTS, TEXTS)
EVENTS = st.builds(EventRow, TEXTS, TIMES, st.just(b""), mostly(st.just(b'{"a_long":1}'), b"{}"))
PROPERTIES = st.builds(Property, TEXTS, st.sampled_from(PropertyType), TEXTS)


def row(**fields):
    return st.builds(SimpleNamespace, **fields)


ROOTS = {
    "Preview": row(
        events=lists(EVENTS),
        temperatures=lists(READINGS),
        properties=lists(PROPERTIES),
        rejections=lists(PROBLEMS),
        warnings=lists(PROBLEMS),
    ),
    "Aggregate": row(times=COLUMNS, variables=lists(row(name=TEXTS, values=COLUMNS))),
    "TemperatureConnection": row(
        nodes=lists(READINGS), edges=lists(row(cursor=TEXTS, node=mostly(READINGS)))
    ),
}


@st.composite
def selections(draw, kind):
    parts = []
    for number in range(draw(st.integers(1, 4))):
        name = draw(st.sampled_from([*kind.fields, "__typename"]))
        text = name
        if field := kind.fields.get(name):
            given = [f"{n}: {draw(st.sampled_from(ARGUMENTS[n]))}" for n in field.args]
            text += f"({', '.join(given)})" if given else ""
        if (field and field.args) or draw(st.booleans()):
            text = f"{name}{draw(st.integers(0, 10**6))}_{number}: {text}"
        text += draw(st.sampled_from(["", "", "", " @skip(if: true)", " @include(if: $yes)"]))
        if field and not is_leaf_type(child := get_named_type(field.type)):
            text += " { name }" if child.name == "Sensor" else f" {draw(selections(child))}"
        parts.append(f"... on {kind.name} {{ {text} }}" if draw(st.booleans()) else text)
    return f"{{ {' '.join(parts)} }}"


async def no_sensor(*_):
    return None


async def answer(schema, query, root, executor_class):
    context = SimpleNamespace(budget=Budget(1), sensor_named=no_sensor)
    variables = {"unit": "KELVIN", "yes": True}
    result = execute(schema, parse(query), root, context, variables, executor_class=executor_class)
    result = await result if isawaitable(result) else result
    await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()}, return_exceptions=True)
    errors = sorted((str(error.path), error.message) for error in result.errors or ())
    return json.encode(result.data), errors


# After an error, graphql-core may drop the sibling fields that it had begun.
@pytest.mark.filterwarnings("ignore:coroutine .* was never awaited")
@settings(max_examples=300)
@given(st.data())
def test_both_paths_give_the_same_data_nulls_and_errors(data):
    name = data.draw(st.sampled_from(list(ROOTS)))
    # Under a nullable field, so that an error's null has somewhere to stop.
    top = GraphQLObjectType("Top", {"it": GraphQLField(TYPES[name], resolve=lambda root, _: root)})
    schema = GraphQLSchema(top, types=[TYPES["Unit"]])
    query = f"query($unit: Unit!, $yes: Boolean!) {{ it {data.draw(selections(TYPES[name]))} }}"
    root = data.draw(ROOTS[name])

    ours, stock = (
        asyncio.run(answer(schema, query, root, each)) for each in (BudgetedExecutor, None)
    )
    assert ours == stock
