"""`isotherm schema`."""

import click

from graph.schema.build import SCHEMA


@click.command()
def schema() -> None:
    """Print the GraphQL schema."""
    click.echo(SCHEMA.as_str())
