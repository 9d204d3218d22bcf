"""Topic patterns: MQTT's filters, in which `{name}` is a `+` whose level is kept."""

import re
from dataclasses import dataclass
from typing import Self

_PLACEHOLDER = re.compile(r"\{(\w+)\}")
_LONGEST_BYTES = 65_535
_SHARED = re.compile(r"^\$share/[^/]+/")


@dataclass(frozen=True)
class Pattern:
    filter: str
    _levels: list[str]

    @classmethod
    def parse(cls, text: str) -> Self:
        """Raises ValueError."""
        if not text:
            raise ValueError("A topic cannot be empty.")
        if not text.isprintable() or len(text.encode()) > _LONGEST_BYTES:
            raise ValueError(f"A topic must be printable text of up to {_LONGEST_BYTES:,} bytes.")
        levels = text.split("/")
        for at, level in enumerate(levels, start=1):
            if _PLACEHOLDER.fullmatch(level):
                if levels.count(level) > 1:
                    raise ValueError(f"{text} has {level} twice.")
            elif level == "#" and at < len(levels):
                raise ValueError(f"In {text}, # must be the last level.")
            elif level not in ("+", "#") and set(level) & set("{}+#"):
                raise ValueError(
                    f"In {text}, a wildcard or a {{name}} of letters, digits and _ must be a whole "
                    f"level, and {level} is not."
                )
        # A shared subscription's messages come without its prefix.
        return cls(_PLACEHOLDER.sub("+", text), _SHARED.sub("", text).split("/"))

    def match(self, topic: str) -> dict[str, str] | None:
        """The topic's levels by their names, if it fits."""
        wanted, levels = self._levels, topic.split("/")
        if wanted[-1] == "#":
            wanted, levels = wanted[:-1], levels[: len(wanted) - 1]
        if len(wanted) != len(levels):
            return None
        named = {}
        for want, level in zip(wanted, levels, strict=True):
            if want.startswith("{"):
                named[want[1:-1]] = level
            elif want not in ("+", level):
                return None
        return named
