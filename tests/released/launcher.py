"""The release's `isotherm`: launcher.py FOLDER SECONDS_AGO ARGUMENTS...

It runs the code in FOLDER, on a clock that is that many seconds behind. After SIGUSR1 it starts no
more passes by itself, so that every later note is still unsettled when it is killed.
"""

import signal
import sys
import time
from importlib import import_module


def hold_passes(*_):
    import_module("resolvers.settling.backlog").RIPE_SECONDS = 3600
    print("Passes are held")


if __name__ == "__main__":
    _, sys.path[0], seconds_ago, *arguments = sys.argv
    real_time_ns = time.time_ns
    time.time_ns = lambda: real_time_ns() - int(seconds_ago) * 10**9
    signal.signal(signal.SIGUSR1, hold_passes)
    for package in ("graph", "resolvers", "cql"):
        print("Running", import_module(package).__path__[0])
    import_module("graph.cli.main").main(arguments)
