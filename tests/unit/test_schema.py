from pathlib import Path

from graphql import build_schema, find_breaking_changes, find_dangerous_changes

from tests.support.server import isotherm

COMMITTED = (Path(__file__).parents[2] / "schema.graphql").read_text()
RELEASED = (Path(__file__).parents[1] / "released" / "schema.graphql").read_text()


def test_the_committed_schema_is_current():
    assert isotherm("schema").stdout == COMMITTED, "run `make schema`"


def test_it_breaks_nothing_that_was_released():
    released, current = build_schema(RELEASED), build_schema(COMMITTED)
    assert find_breaking_changes(released, current) == []
    changes = find_dangerous_changes(released, current)
    assert [change for change in changes if "DEFAULT_VALUE" in change.type.name] == []


def test_everything_has_a_description():
    parts = {}
    for name, kind in build_schema(COMMITTED).type_map.items():
        if not name.startswith("__"):
            parts[name] = kind
            for member, part in (
                getattr(kind, "fields", None) or getattr(kind, "values", {})
            ).items():
                parts[f"{name}.{member}"] = part
                parts |= {
                    f"{name}.{member}({n})": each for n, each in getattr(part, "args", {}).items()
                }
    assert len(parts) > 300
    assert [name for name, part in parts.items() if not part.description] == []
