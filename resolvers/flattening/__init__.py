"""JSON to events, with no I/O. docs/flattening.md has the rules."""

from resolvers.flattening.events import flatten
from resolvers.flattening.plan import check_mapping
from resolvers.flattening.results import Event, Flattened
from resolvers.flattening.suggesting import suggest_mappings

__all__ = ["Event", "Flattened", "check_mapping", "flatten", "suggest_mappings"]
