"""The events that a source's readings would stand in, as a table of what each one can see."""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any

from resolvers.flattening.names import STAR, Key, join_name, quote, spell_key
from resolvers.flattening.suggesting.sample import Leaf, Place
from resolvers.flattening.suggesting.sources import Source

_ROWS = 120


@dataclass(slots=True, eq=False)
class Column:
    keys: tuple[Key, ...]
    # Where it is an element of a short array of plain values.
    index: int | None = None
    # By row.
    values: dict[int, Any] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return join_name(self.keys) + ("" if self.index is None else f"[{self.index}]")

    @property
    def words(self) -> tuple[str, ...]:
        return tuple("*" if key is STAR else key for key in self.keys)


class Table:
    def __init__(self, source: Source, leaves: list[Leaf]) -> None:
        self.source = source
        self.rows = source.readings[:_ROWS]
        self._star = source.keys.index(STAR) if STAR in source.keys else None
        self._members = {self._member(reading.leaf) for reading in source.readings}
        self._columns: dict[tuple[tuple[Key, ...], int | None], Column] = {}

        by_scope: dict[Place, list[Leaf]] = defaultdict(list)
        for leaf in leaves:
            if leaf.value is not None and leaf.value != "":
                by_scope[self._scope(leaf)].append(leaf)
        for row, reading in enumerate(self.rows):
            place = reading.leaf.place
            if self._star is not None:
                self._put(source.keys[: self._star + 1], None, row, reading.leaf.keys[self._star])
            for length in range(1, len(place) + 1):
                for leaf in by_scope.get(place[:length], [])[:200]:
                    self._add(leaf, row)
        self.columns = list(self._columns.values())

    def _member(self, leaf: Leaf) -> tuple[str, ...]:
        return () if self._star is None else leaf.keys[: self._star + 1]

    def _is_starred(self, leaf: Leaf) -> bool:
        return self._star is not None and self._member(leaf) in self._members

    def _scope(self, leaf: Leaf) -> Place:
        """The innermost message, element or member under the `*` that holds it."""
        scope = next(place for place, _ in reversed(leaf.holders) if isinstance(place[-1], int))
        if self._star is not None and self._is_starred(leaf):
            member = (*leaf.holders[self._star][0], leaf.keys[self._star])
            return max(scope, member, key=len)
        return scope

    def _add(self, leaf: Leaf, row: int) -> None:
        keys: tuple[Key, ...] = leaf.keys
        if self._star is not None and self._is_starred(leaf):
            keys = (*keys[: self._star], STAR, *keys[self._star + 1 :])
        last = leaf.place[-1]
        if keys != self.source.keys:
            self._put(keys, last if isinstance(last, int) else None, row, leaf.value)

    def _put(self, keys: tuple[Key, ...], index: int | None, row: int, value: object) -> None:
        if (keys, index) not in self._columns:
            self._columns[keys, index] = Column(keys, index)
        self._columns[keys, index].values[row] = value

    def shared_keys(self, column: Column) -> int:
        """How far the column's path runs along the temperature's."""
        pairs = zip(column.keys, self.source.keys, strict=False)
        return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))

    def coverage(self, column: Column) -> float:
        return len(column.values) / len(self.rows)

    def temperature_path(self, unrolled_by: list[Column]) -> str:
        """It picks from each array that the ID and the time leave whole."""
        label = self.source.label
        unrolled = max(map(self.shared_keys, unrolled_by), default=0)
        place = self.rows[0].leaf.place[1:]
        path = ""
        depth = 0
        for step, following in zip((None, *place), (*place, None), strict=True):
            if isinstance(step, str):
                path += "." * bool(path) + spell_key(self.source.keys[depth])
                depth += 1
            if isinstance(following, int):
                continue
            if label and label.depth == depth:
                key = label.key if label.key.isidentifier() else quote(label.key)
                path += f"[{key}={quote(label.text)}]"
            elif isinstance(step, int) and (depth > unrolled or following is None):
                path += f"[{step}]"
        return path
