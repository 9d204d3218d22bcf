"""Sends files to a network, or previews them, a bounded batch at a time and in their order."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

import click

from graph.clients.api import ApiError
from graph.clients.importing.checks import check_unit, time_format
from graph.clients.importing.network import Network
from graph.clients.importing.records import MappingFields, Record, Source, Unreadable
from graph.clients.importing.report import Tally, as_flags, progress, say
from resolvers.base import limits

# No more than an answer lists problems, so that each rejected row gets its line number.
_BATCH_RECORDS = limits.PROBLEMS_LISTED
_BATCH_CHARACTERS = limits.MIB
_BATCHES_SAMPLED = 5
_RECORDS_FOR_SUGGESTIONS = 200
_READINGS_SHOWN = 10


class Importer:
    def __init__(
        self, network: Network, flags: MappingFields, region: str | None, *, dry_run: bool
    ) -> None:
        self._network = network
        self._flags = flags
        self._region = region
        self._dry_run = dry_run
        self.tally = Tally()
        # Of the file in hand, in a dry run.
        self._columns: dict[str, None] = {}
        self._readings: list[dict[str, Any]] = []

    def take(self, source: Source) -> None:
        batches = self._batches(source)
        first_batches = list(islice(batches, _BATCHES_SAMPLED))
        sample = list(chain.from_iterable(first_batches))
        if source.fault:
            self._suggest(first_batches)
            raise click.ClickException(f"{source.name} {source.fault}")
        if not sample:
            return
        mapping = self._flags | source.mapping
        if "temperatureProperty" in self._flags:
            check_unit(source, mapping, self._network)
        overlay = mapping | time_format(source, sample, self._network, mapping)
        if self._region and not self._network.exists and not self._dry_run:
            self._check_before_creating(source, first_batches, overlay)
            self._network.create(self._region, mapping)

        temperatures, rejected = self.tally.temperatures, self.tally.rejected
        accepted = self.tally.accepted
        with progress(source, self.tally) as update:
            for batch in chain(first_batches, batches):
                self._send(source, batch, overlay)
                update()
        if self._dry_run:
            self._print_preview(source, overlay)
        mostly_rejected = self.tally.rejected - rejected > self.tally.accepted - accepted
        if mostly_rejected or self.tally.temperatures == temperatures:
            self._suggest(first_batches)

    def _batches(self, source: Source) -> Iterator[list[Record]]:
        """The records of a batch have the same `sensor` and `mapping`."""
        waiting: dict[tuple[str | None, str], list[Record]] = defaultdict(list)
        size = 0
        for record in source.records:
            if isinstance(record, Unreadable):
                self.tally.reject(source, record.line, "UNREADABLE", record.reason)
                continue
            batch = waiting[record.sensor, record.mapping]
            batch.append(record)
            size += len(record.json)
            if len(batch) == _BATCH_RECORDS or size > _BATCH_CHARACTERS:
                yield from waiting.values()
                waiting, size = defaultdict(list), 0
        yield from waiting.values()

    def _send(self, source: Source, batch: list[Record], mapping: MappingFields) -> None:
        try:
            result = (self._preview if self._dry_run else self._network.ingest)(batch, mapping)
        except ApiError as error:
            if error.code != "LIMIT_EXCEEDED":
                raise
            if len(batch) == 1:
                self.tally.reject(source, batch[0].line, "TOO_LARGE", error.message)
            else:
                self._send(source, batch[: len(batch) // 2], mapping)
                self._send(source, batch[len(batch) // 2 :], mapping)
        else:
            self.tally.add(source, batch, result)

    def _preview(self, batch: list[Record], mapping: MappingFields) -> dict[str, Any]:
        preview = self._network.preview(batch, mapping)
        if len(self._columns) < limits.PROPERTIES_PER_NETWORK:
            self._columns |= dict.fromkeys(column["column"] for column in preview["properties"])
        self._readings += preview["temperatures"][: _READINGS_SHOWN - len(self._readings)]
        return preview | {
            "accepted": len(preview["events"]),
            "temperatures": len(preview["temperatures"]),
            "rejected": len(preview["rejections"]),
        }

    def _print_preview(self, source: Source, mapping: MappingFields) -> None:
        say(f"Columns of {source.name}: {', '.join(self._columns) or 'none'}", err=False)
        if self._readings:
            say(f"First readings, in {self._network.unit(mapping).title()}:", err=False)
        for reading in self._readings:
            say("  {sensorName}  {timestamp}  {value}".format_map(reading), err=False)
        self._columns, self._readings = {}, []

    def _check_before_creating(
        self, source: Source, batches: list[list[Record]], mapping: MappingFields
    ) -> None:
        """A network whose mapping reads nothing of its first file is of no use."""
        for batch in batches:
            try:
                result = self._preview(batch, mapping)
            except ApiError as error:
                if error.code == "LIMIT_EXCEEDED":
                    return
                raise
            if result["accepted"]:
                return
        self.tally.add(source, batches[-1], result)
        self._suggest(batches)
        raise click.ClickException(
            f"The mapping reads no event at the start of {source.name}, so no network was created."
        )

    def _suggest(self, batches: list[list[Record]]) -> None:
        try:
            sample = batches[0][:_RECORDS_FOR_SUGGESTIONS] if batches else []
            suggestions = self._network.suggest(sample)
        except ApiError as error:
            if error.code == "LIMIT_EXCEEDED":
                return
            raise
        if len(sample) > 1:  # many messages at one time of arrival would replace each other
            suggestions = [mapping for mapping in suggestions if mapping["timestampProperty"]]
        for rank, mapping in enumerate(suggestions[:3]):
            say(f"{'Or' if rank else 'Suggested mapping'}: {as_flags(mapping)}", err=False)
