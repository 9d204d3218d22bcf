"""The numbered .cql files. A statement must be harmless to run twice."""

import re
from importlib.resources import files

from cql.engine import StartupError

_FILES = {
    int(file.name.partition("_")[0]): file
    for file in files(__name__).iterdir()
    if file.name.endswith(".cql")
}
VERSION = max(_FILES)


def pending(current: int) -> range:
    if current > VERSION:
        raise StartupError(
            f"The database in ISOTHERM_DATABASE has format version {current}, and this release "
            f"knows only up to {VERSION}. Upgrade Isotherm."
        )
    return range(current + 1, VERSION + 1)


def statements(version: int) -> list[str]:
    text = re.sub(r"--.*", "", _FILES[version].read_text(encoding="utf-8"))
    return [statement.strip() for statement in text.split(";") if statement.strip()]
