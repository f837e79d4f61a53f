"""A full-text index of one folder, on SQLite's FTS5. It is a cache: deleting its file loses nothing."""

import sqlite3
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from flowdeck.engine.documents.passages import Passage, passages_of
from flowdeck.engine.documents.words import indexed, match_expression

# In the file's name, so that a change to the tables or to how text is split starts a new index.
VERSION = 1
_SCHEMA = """
CREATE TABLE IF NOT EXISTS files (name TEXT PRIMARY KEY, stamp TEXT, problem TEXT) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS problems ON files (name) WHERE problem != '';
CREATE TABLE IF NOT EXISTS passages (id INTEGER PRIMARY KEY, name TEXT, line INTEGER, part TEXT, text TEXT);
CREATE INDEX IF NOT EXISTS passages_by_file ON passages (name);
CREATE VIRTUAL TABLE IF NOT EXISTS words USING fts5 (
    title, body, tokenize = "porter unicode61 categories 'L* N* Co M*'"
);
"""
_SEARCH = """
SELECT name, line, part, text FROM words JOIN passages ON passages.id = words.rowid
WHERE words MATCH :match AND (name = :under OR substr(name, 1, length(:folder)) = :folder)
ORDER BY rank, name, line LIMIT :most
"""
# Written together, so that a first search which is cut off has not worked in vain.
_BATCH_FILES, _BATCH_CHARS = 200, 2_000_000


class Reading(NamedTuple):
    text: str
    # Why the file, or a part of it, cannot be searched.
    problem: str = ""


class Index:
    """One thread may use it at a time. Any number of processes may."""

    def __init__(self, file: Path) -> None:
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        file.touch(mode=0o600)
        self._database = sqlite3.connect(file, timeout=60, check_same_thread=False)
        self._database.executescript(f"PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON; {_SCHEMA}")
        self._stamps: dict[str, str] = {}
        self._data_version = None

    def update(self, stamps: Mapping[str, str], read: Callable[[str], Reading]) -> None:
        """`stamps` has each file that is there now, with a text that changes when the file does."""
        known = self._known()
        if stamps == known:
            return
        self._write(dict.fromkeys(known.keys() - stamps.keys()), stamps)
        batch: dict[str, Reading | None] = {}
        size = 0
        for name in sorted(name for name, stamp in stamps.items() if known.get(name) != stamp):
            reading = batch[name] = read(name)
            size += len(reading.text)
            if len(batch) >= _BATCH_FILES or size >= _BATCH_CHARS or name.lower().endswith((".pdf", ".docx")):
                self._write(batch, stamps)
                batch, size = {}, 0
        self._write(batch, stamps)

    def search(self, query: str, most: int, under: str = "") -> list[tuple[str, Passage]]:
        """Gives the best passages first, each after its file's name. `under` is a folder or a file to keep to."""
        if not (match := match_expression(query)):
            return []
        values = {"match": match, "most": most, "under": under, "folder": under and f"{under}/"}
        return [(name, Passage(*rest)) for name, *rest in self._database.execute(_SEARCH, values)]

    def problems(self) -> dict[str, str]:
        return dict(self._database.execute("SELECT name, problem FROM files WHERE problem != '' ORDER BY name"))

    def close(self) -> None:
        self._database.close()

    def _known(self) -> dict[str, str]:
        """Reads the stamps again only if another process has written."""
        version = self._database.execute("PRAGMA data_version").fetchone()
        if version != self._data_version:
            self._stamps = dict(self._database.execute("SELECT name, stamp FROM files"))
            self._data_version = version
        return self._stamps

    def _write(self, readings: Mapping[str, Reading | None], stamps: Mapping[str, str]) -> None:
        """None stands for a file that is gone."""
        execute = self._database.execute
        with self._database:
            for name, reading in readings.items():
                execute("DELETE FROM files WHERE name = ?", (name,))
                execute("DELETE FROM words WHERE rowid IN (SELECT id FROM passages WHERE name = ?)", (name,))
                execute("DELETE FROM passages WHERE name = ?", (name,))
                if reading is not None:
                    self._add(name, stamps[name], reading)
        for name, reading in readings.items():
            if reading is None:
                self._stamps.pop(name, None)
            else:
                self._stamps[name] = stamps[name]

    def _add(self, name: str, stamp: str, reading: Reading) -> None:
        execute, title = self._database.execute, indexed(name.rpartition(".")[0] or name)
        execute("INSERT INTO files VALUES (?, ?, ?)", (name, stamp, reading.problem))
        for passage in passages_of(reading.text):
            row = execute("INSERT INTO passages VALUES (NULL, ?, ?, ?, ?)", (name, *passage)).lastrowid
            execute("INSERT INTO words (rowid, title, body) VALUES (?, ?, ?)", (row, title, indexed(passage.text)))
