"""What became of the messages, for the log: one line a minute at most."""

import logging
import time
from collections import Counter

log = logging.getLogger("isotherm")

REPORT_SECONDS = 60
_TOPIC_CHARACTERS = 200


class Tally:
    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._topics: dict[str, str] = {}
        self._next_report = 0.0

    def add(self, outcome: str, count: int = 1, topic: str | None = None) -> None:
        """The first topic is given as an example, since a rejected message does not show it."""
        if count:
            self._counts[outcome] += count
        if topic is not None:
            self._topics.setdefault(outcome, topic[:_TOPIC_CHARACTERS])

    def report_if_due(self) -> None:
        if time.monotonic() >= self._next_report:
            self.report()

    def report(self) -> None:
        if self._counts:
            log.info("%s.", "; ".join(map(self._describe, self._counts)))
            self._counts.clear()
            self._topics.clear()
            self._next_report = time.monotonic() + REPORT_SECONDS

    def _describe(self, outcome: str) -> str:
        example = f", as on {self._topics[outcome]!r}" if outcome in self._topics else ""
        return f"{self._counts[outcome]:,} {outcome}{example}"
