"""JSON and JSON Lines, a message at a time. Each is sent as it was written."""

import json
import re
from collections.abc import Iterator

import click
import msgspec

from graph.clients.importing.files import TextFile
from graph.clients.importing.records import Record, Source, Unreadable
from resolvers.base.limits import MIB

_CHUNK = MIB
_LARGEST_MESSAGE = 64 * MIB
_LINES_NAME = re.compile(r"\.(jsonl|ndjson)(\.gz)?$", re.IGNORECASE)
_SPACE = re.compile(r"\s*")

# The server's own parser, so that one bad message cannot fail the request that it is in.
decode = msgspec.json.Decoder(float_hook=float).decode
_find_end = json.JSONDecoder(parse_int=str).raw_decode


def json_source(file: TextFile) -> Source:
    first = file.head.strip()
    is_whole = first.startswith("{") and isinstance(_record(0, first), Record)
    # The name lets a log through whose first line was cut.
    is_lines = is_whole or (_LINES_NAME.search(file.name) and first != "{" and first[0] != "[")
    records = _lines(file) if is_lines else _Values(file).records()
    return Source(file.name, records, file.progress)


def _record(line: int, text: str) -> Record | Unreadable:
    try:
        decode(text)
    except msgspec.DecodeError as error:
        cause = str(error).removeprefix("JSON is malformed: ")
        if re.search(r"[:,\[]\s*(NaN|-?Infinity)", text):
            cause += ". JSON has no NaN or Infinity; write null"
        return Unreadable(line, f"Not JSON: {cause}.")
    except RecursionError:
        return Unreadable(line, "The message is nested too deep.")
    return Record(line, text)


def _lines(file: TextFile) -> Iterator[Record | Unreadable]:
    for number, line in enumerate(file.lines(), start=1):
        if text := line.strip().removeprefix("\ufeff"):  # of files that were joined
            yield _record(number, text)


class _Values:
    """The elements of top-level arrays, and top-level objects, without holding the whole file."""

    def __init__(self, file: TextFile) -> None:
        self._file = file
        self._text = file.head
        self._at = 0
        self._line = 1
        self._column = 1

    def records(self) -> Iterator[Record | Unreadable]:
        while first := self._next_character():
            if first != "[":
                yield self._value()
                continue
            self._advance(self._at + 1)
            more = self._next_character() != "]"
            while more:
                yield self._value()
                if more := self._next_character() == ",":
                    self._advance(self._at + 1)
            if self._next_character() != "]":
                raise self._broken("Expecting ',' or ']'")
            self._advance(self._at + 1)

    def _value(self) -> Record | Unreadable:
        self._next_character()
        while True:
            try:
                _, end = _find_end(self._text, self._at)
            except json.JSONDecodeError as error:
                # Only an open string, or a fault at the very end, may be mended by reading on.
                is_cut = error.msg.startswith("Unterminated") or error.pos > len(self._text) - 16
                if is_cut and self._read_more():
                    continue
                self._advance(error.pos)
                raise self._broken(error.msg.removesuffix(" at")) from None
            except RecursionError:
                raise self._broken("Nested too deep") from None
            if end < len(self._text) - 16 or not self._read_more():
                record = _record(self._line, self._text[self._at : end])
                self._advance(end)
                return record

    def _next_character(self) -> str:
        while True:
            space = _SPACE.match(self._text, self._at)
            self._advance(space.end() if space else self._at)
            if self._at < len(self._text) or not self._read_more():
                return self._text[self._at : self._at + 1]

    def _advance(self, to: int) -> None:
        if breaks := self._text.count("\n", self._at, to):
            self._line += breaks
            self._column = to - self._text.rfind("\n", self._at, to)
        else:
            self._column += to - self._at
        self._at = to

    def _read_more(self) -> bool:
        unread = len(self._text) - self._at
        if unread > _LARGEST_MESSAGE:
            raise click.ClickException(
                f"{self._file.name}, line {self._line}: one message is larger than "
                f"{_LARGEST_MESSAGE // MIB} MiB. Save its events as a top-level array."
            )
        if more := self._file.rest.read(max(_CHUNK, unread)):
            self._text, self._at = self._text[self._at :] + more, 0
        return bool(more)

    def _broken(self, cause: str) -> click.ClickException:
        if self._text[self._at : self._at + 1] in ("]", "}"):
            cause += " (is there a trailing comma?)"
        return click.ClickException(
            f"{self._file.name} is not JSON at line {self._line}, column {self._column}: {cause}."
        )
