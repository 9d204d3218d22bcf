"""What one operation may cost, counted across all of its fields, aliases and fragments."""

import asyncio
from functools import cached_property

from resolvers.base import limits
from resolvers.errors import LimitExceeded

READERS_AT_ONCE = 16


class BudgetSpent(LimitExceeded):
    """Ends the whole operation, where another error costs one field."""


class Budget:
    def __init__(self, rows: int) -> None:
        self._most_rows = rows
        self.renew()

    def renew(self) -> None:
        """For each batch of a subscription."""
        self._rows = 0
        self._table_fields = 0
        self._refusal = ""
        self.values = 0
        self.bytes = 0

    @cached_property
    def turns(self) -> asyncio.Semaphore:
        """Few fields read at once, so that an operation is stopped before it holds much."""
        return asyncio.Semaphore(READERS_AT_ONCE)

    def charge_rows(self, count: int) -> None:
        self._rows += count
        if self._rows > self._most_rows:
            self.end(
                f"{self._most_rows:,} rows read (ISOTHERM_MAX_ROWS_READ). "
                "Ask for a shorter range or fewer sensors."
            )
        self.check()

    def charge_values(self, count: int) -> None:
        self.values += count
        if self.values > limits.VALUES_RETURNED:
            self.end(f"{limits.VALUES_RETURNED:,} values returned. Ask for smaller pages.")
        self.check()

    def charge_bytes(self, count: int) -> None:
        """For text and events that are held until the answer is sent."""
        self.bytes += count
        if self.bytes > limits.ANSWER_BYTES:
            self.end(f"{limits.ANSWER_BYTES // limits.MIB} MiB of text. Ask for smaller pages.")
        self.check()

    def charge_table_field(self) -> None:
        self._table_fields += 1
        if self._table_fields > limits.TABLE_FIELDS:
            self.end(
                f"{limits.TABLE_FIELDS:,} values returned by fields that read a table. "
                "Nest fewer lists, or ask for smaller pages."
            )
        self.check()

    def end(self, limit: str) -> None:
        self._refusal = self._refusal or f"The operation went over the limit of {limit}"

    def check(self) -> None:
        if self._refusal:
            raise BudgetSpent(self._refusal)
