"""`search_documents` on a folder of notes, beside reading them all."""

import os
import random
import statistics
import time
from collections.abc import Callable
from itertools import accumulate
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import Mock, patch

from benchmarks.processes import verdict
from flowdeck.engine.tools.base import ToolContext
from flowdeck.engine.tools.files import search_documents, search_files

_NOTES, _WORDS = 10_000, 200


def search() -> None:
    print(f"search_documents on {_NOTES:,} notes of {_WORDS} words.")
    with TemporaryDirectory() as made, patch.dict(os.environ, FLOWDECK_HOME=f"{made}/home"):
        folder = Path(made, "notes")
        notes, query = _write_notes(folder)
        context = ToolContext(folder, Mock(), Mock(), Mock())

        def ask() -> str:
            return search_documents(context, query)

        def edit_and_ask() -> str:
            notes[0].write_text(str(time.time()))
            return ask()

        first, edited, warm = _seconds(ask, 1), _seconds(edit_and_ask), _seconds(ask)
        reading = _seconds(lambda: [note.read_text() for note in notes])
        scanning = _seconds(lambda: search_files(context, query), 1)
    for what, seconds in (("reading them all", reading), ("search_files", scanning), ("the first query", first)):
        print(f"  {what:22} {seconds * 1000:7,.0f} ms")
    print(f"  {'a query after an edit':22} {edited * 1000:7,.0f} ms")
    print(f"  {'a warm query':22} {warm * 1000:7,.1f} ms {verdict(warm < reading / 10, 'a tenth of reading them')}")


def _write_notes(folder: Path) -> tuple[list[Path], str]:
    """Words are as frequent as in prose. The query has a common one, a middling one and a rare one."""
    chance = random.Random(1)
    words = ["".join(chance.choices("abcdefghiklmnoprstu", k=7)) for _ in range(30_000)]
    weights = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))
    notes = [folder / f"{number // 100}/note-{number}.md" for number in range(_NOTES)]
    for note in notes:
        note.parent.mkdir(parents=True, exist_ok=True)
        note.write_text(" ".join(chance.choices(words, cum_weights=weights, k=_WORDS)))
    return notes, f"{words[200]} {words[2_000]} {words[20_000]}"


def _seconds(work: Callable[[], object], times: int = 5) -> float:
    """Gives the median of the processor time."""
    taken = []
    for _ in range(times):
        start = time.process_time()
        work()
        taken.append(time.process_time() - start)
    return statistics.median(taken)
