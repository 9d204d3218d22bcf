"""A server's time of day, which a test can set while the server runs."""

import os
from pathlib import Path

NO_LIBRARY = "setting a server's clock needs libfaketime"
# With the uptime left alone, libfaketime 0.9.10 fails the system call behind `time.sleep`.
SLEEP = "import select, time\ntime.sleep = lambda seconds: select.select([], [], [], seconds)\n"


def library():
    found = (path for lib in ("/usr/lib", "/usr/local/lib") for path in _in(Path(lib)))
    return next(found, None)


def _in(folder):
    yield from folder.glob("faketime/libfaketimeMT.so.1")
    yield from folder.glob("*/faketime/libfaketimeMT.so.1")


class HostClock:
    def __init__(self, folder, prompt=True):
        """Unless `prompt`, a change takes up to a second to show, and the server runs faster."""
        folder.mkdir(parents=True, exist_ok=True)
        self._file = folder / "clock"
        self.set(0)
        (folder / "sitecustomize.py").write_text(SLEEP)
        self.variables = {
            "PYTHONPATH": os.pathsep.join(filter(None, [str(folder), os.getenv("PYTHONPATH")])),
            "LD_PRELOAD": str(library()),
            "FAKETIME_TIMESTAMP_FILE": str(self._file),
            # Setting a host's clock leaves its uptime alone.
            "FAKETIME_DONT_FAKE_MONOTONIC": "1",
            "FAKETIME_FORCE_MONOTONIC_FIX": "0",
            "FAKETIME_NO_CACHE" if prompt else "FAKETIME_CACHE_DURATION": "1",
        }

    def set(self, seconds_ahead):
        draft = self._file.with_suffix(".new")
        draft.write_text(f"{seconds_ahead:+d}\n")
        draft.replace(self._file)
