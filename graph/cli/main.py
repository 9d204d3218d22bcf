"""The `isotherm` command."""

import logging.config
from typing import Any

import click

from graph.cli.check import check
from graph.cli.exporting.command import export
from graph.cli.importing.command import import_files
from graph.cli.importing.sensors import import_sensors
from graph.cli.keys import keys
from graph.cli.logs import LOGGING
from graph.cli.serve import serve
from graph.schema.build import SCHEMA
from resolvers import service
from resolvers.settings import load_settings


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        """What the operator can mend is one line, and no traceback."""
        try:
            return super().invoke(ctx)
        except Exception as error:
            known = (
                error if isinstance(error, service.STARTUP_ERRORS) else service.for_client(error)
            )
            if known is None:
                raise
            raise click.ClickException(" ".join(str(known).split())) from None


@click.group(cls=_Commands, commands=[serve, keys, check, import_files, import_sensors, export])
@click.version_option(package_name="isotherm")
def main() -> None:
    """A GraphQL API for sensor telemetry. Settings are ISOTHERM_… environment variables."""
    logging.config.dictConfig(LOGGING)


@main.command()
def migrate() -> None:
    """Bring the database up to this release's format."""
    applied = service.migrate(load_settings())
    click.echo(f"Applied {applied} migration(s)." if applied else "The database is up to date.")


@main.command()
def schema() -> None:
    """Print the GraphQL schema."""
    click.echo(SCHEMA.as_str())
