"""`isotherm import` and `isotherm import-sensors`: files in, through the API."""

from graph.cli.importing.command import import_files
from graph.cli.importing.sensors import import_sensors

__all__ = ["import_files", "import_sensors"]
