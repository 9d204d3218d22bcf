"""What one operation may cost, counted across all of its fields, aliases and fragments."""

from resolvers import limits
from resolvers.errors import LimitExceeded


class BudgetSpent(LimitExceeded):
    """Ends the whole operation, where another error costs one field."""


class Budget:
    def __init__(self, rows: int) -> None:
        self._most_rows = rows
        self._rows = 0
        self._bytes = 0
        self.values = 0

    def charge_rows(self, count: int) -> None:
        self._rows += count
        if self._rows > self._most_rows:
            raise BudgetSpent(
                f"The operation went over the limit of {self._most_rows:,} rows read "
                "(ISOTHERM_MAX_ROWS_READ). Ask for a shorter range or fewer sensors."
            )

    def charge_values(self, count: int) -> None:
        self.values += count
        if self.values > limits.VALUES_RETURNED:
            raise BudgetSpent(
                f"The operation went over the limit of {limits.VALUES_RETURNED:,} values returned. "
                "Ask for smaller pages or fewer fields."
            )

    def charge_bytes(self, count: int) -> None:
        """For events and messages that are held until the answer is sent."""
        self._bytes += count
        if self._bytes > limits.ANSWER_BYTES:
            raise BudgetSpent(
                f"The operation went over the limit of {limits.ANSWER_BYTES // limits.MIB} MiB of "
                "events and messages returned. Ask for smaller pages."
            )
