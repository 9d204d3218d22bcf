"""Finds Java, and has Maven fetch jars into the user's cache."""

import fcntl
import os
import re
import shutil
import subprocess
from functools import cache
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
JAVA = str(Path(home, "bin/java")) if (home := os.environ.get("JAVA_HOME")) else "java"


@cache
def unavailable_reason() -> str | None:
    """Why no node can be started on this machine, or None if one can."""
    if not shutil.which(JAVA):
        return "Cassandra needs Java 17, and no java was found"
    banner = subprocess.run([JAVA, "-version"], capture_output=True, text=True).stderr
    if not re.search(r'version "17[."]', banner):
        return f"Cassandra needs Java 17, and {JAVA} is another version: set JAVA_HOME"
    if not shutil.which("mvn"):
        return "Cassandra's jars are fetched with Maven, and no mvn was found"
    return None


def fetch_jars(pom: Path, folder: Path) -> Path:
    """The folder of the jars that `pom` depends on. Only the first call downloads them."""
    folder.mkdir(parents=True, exist_ok=True)
    jars, complete = folder / "lib", folder / "complete"
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not complete.exists():
            goal = "dependency:copy-dependencies", "-DincludeScope=runtime"
            subprocess.run(
                ["mvn", "-B", "-q", "-f", pom, *goal, f"-DoutputDirectory={jars}"], check=True
            )
            complete.touch()
    return jars


def module_flags(flag, packages_by_module):
    """Such as --add-opens for each of the JDK's packages that a program reaches into."""
    return [
        f"{flag}={module}/{package}=ALL-UNNAMED"
        for module, packages in packages_by_module.items()
        for package in packages.split()
    ]
