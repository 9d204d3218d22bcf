"""`isotherm remap`."""

from collections import Counter
from datetime import datetime

import click

from graph.cli.range_flags import range_flags
from graph.clients.api import Client

_REMAP = """
mutation($network: String!, $sensors: [String!], $start: DateTime, $end: DateTime,
         $dryRun: Boolean!, $after: String) {
  remap(network: $network, sensors: $sensors, from: $start, to: $end,
        dryRun: $dryRun, after: $after) { events added changed removed cursor }
}"""


@click.command()
@click.option("--network", required=True, metavar="NAME")
@click.option(
    "--sensor", "sensors", multiple=True, metavar="NAME", help="Only this, with its probes."
)
@range_flags
@click.option("--dry-run", is_flag=True, help="Count what would change, and change nothing.")
def remap(
    network: str,
    sensors: tuple[str, ...],
    start: datetime | None,
    end: datetime | None,
    dry_run: bool,
) -> None:
    """Read stored events again with the present mapping, at ISOTHERM_URL with ISOTHERM_KEY."""
    asked = {"network": network, "sensors": sensors or None, "start": start, "end": end}
    totals: Counter[str] = Counter()
    cursor = None
    with Client() as client:
        while True:
            counts = client.query(_REMAP, **asked, dryRun=dry_run, after=cursor)["remap"]
            cursor = counts.pop("cursor")
            totals.update(counts)
            if cursor is None:
                break
            click.echo(f"So far: {_describe(totals, dry_run)}", err=True)
    click.echo(_describe(totals, dry_run))


def _describe(totals: Counter[str], dry_run: bool) -> str:
    return (
        f"Events read: {totals['events']:,}. Readings{' that would be' if dry_run else ''} "
        f"added: {totals['added']:,}, changed: {totals['changed']:,}, "
        f"removed: {totals['removed']:,}."
    )
