import resource
import signal
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from tests.bench.measure import Plan
from tests.bench.report import TITLES, markdown
from tests.bench.run import CHECKS, PEERS, Run
from tests.bench.subscribers import SUBSCRIBERS
from tests.bench.workloads import INGESTS, READS
from tests.cluster import unavailable_reason

WORKLOADS = [*INGESTS, *READS, *CHECKS]


def some_of(name, choices):
    choice = click.Choice(choices)
    return click.option(
        name,
        default=",".join(choices),
        metavar="A,B",
        callback=lambda context, option, text: [
            choice.convert(word, option, context) for word in text.split(",")
        ],
        help=f"Some of {', '.join(choices)}. Default: all.",
    )


@click.command()
@some_of("--peers", list(TITLES))
@some_of("--workloads", WORKLOADS)
@click.option("--warm-up", default=20.0, show_default=True, help="Seconds before each ingest.")
@click.option("--seconds", default=10.0, show_default=True, help="Seconds measured.")
@click.option(
    "--minutes-apart",
    type=click.IntRange(1, 6),
    default=1,
    help="Thins the readings that are stored for the reads, for a quick try.",
)
def main(peers, workloads, warm_up, seconds, minutes_apart):
    """Prints the benchmark's results as Markdown. Exits 1 if an answer was wrong."""
    if "strawberry" in peers and "cassandra" not in peers:
        raise click.UsageError("strawberry reads what cassandra stores: name both.")
    if any(PEERS[p].needs_cassandra for p in peers if p in PEERS) and unavailable_reason():
        raise click.ClickException(unavailable_reason())
    files, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(files, 4 * SUBSCRIBERS), most_files))
    signal.signal(signal.SIGTERM, signal.default_int_handler)

    plan = Plan(warm_up, seconds, minutes_apart)
    with TemporaryDirectory(prefix="isotherm-bench-") as folder:
        run = Run(Path(folder), peers, workloads, plan)
        try:
            run.run()
        finally:
            click.echo(markdown(run.results, plan))
    sys.exit(bool(run.results.failures))


main()
