"""`make bench`, or `python -m benchmarks [PART...]` for some parts alone."""

import os
import platform
import subprocess
import sys

from benchmarks.contest import steps, streams
from benchmarks.evals import evals
from benchmarks.grid import grid
from benchmarks.reviews import reviews
from benchmarks.scale import scale
from benchmarks.search import search
from benchmarks.serve import serve
from benchmarks.startup import startup
from benchmarks.storage import storage


def console() -> None:
    subprocess.run([sys.executable, "-m", "benchmarks.console"], check=True)


def diffs() -> None:
    subprocess.run([sys.executable, "-m", "benchmarks.diffs"], check=True)


PARTS = {
    part.__name__: part
    for part in (steps, streams, startup, scale, storage, reviews, serve, evals, grid, search, console, diffs)
}

if unknown := set(sys.argv[1:]) - set(PARTS):
    sys.exit(f"There is no part {unknown.pop()!r}. The parts are: {', '.join(PARTS)}.")
print(f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")
for name in sys.argv[1:] or PARTS:
    print(flush=True)
    PARTS[name]()
