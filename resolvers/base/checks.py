"""Checks of what clients give as names and text."""

from resolvers.base import limits
from resolvers.errors import BadInput, LimitExceeded


def check_text(
    what: str, text: str, longest: int = limits.TEXT_LENGTH, may_be_empty: bool = False
) -> None:
    if not (text or may_be_empty):
        raise BadInput(f"{what} cannot be empty.")
    if len(text) > longest:
        raise LimitExceeded(f"{what} has {len(text):,} characters, and the limit is {longest:,}.")
