"""`isotherm export`: a network's temperatures or events, written to a file or a folder."""

from graph.cli.exporting.command import export

__all__ = ["export"]
