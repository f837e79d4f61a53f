"""The digests of people's tokens and of their browsers' sessions. One set of statements serves both stores."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

# Runs a statement that has `?` for each parameter, and `{schema}` before each table.
Execute: TypeAlias = Callable[..., list[Any]]


@dataclass(frozen=True)
class TokenTables:
    """A session counts only while the token that started it is stored, so it ends with that token."""

    read: Execute
    write: Execute

    def names(self) -> list[str]:
        return [name for (name,) in self.read("SELECT name FROM {schema}tokens ORDER BY name")]

    def set_token(self, name: str, digest: bytes) -> None:
        upsert = "INSERT INTO {schema}tokens VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET digest = excluded.digest"
        self.write(upsert, name, digest)

    def delete_token(self, name: str) -> None:
        self.write("DELETE FROM {schema}tokens WHERE name = ?", name)

    def token_holder(self, digest: bytes) -> str | None:
        return self._name("SELECT name FROM {schema}tokens WHERE digest = ?", digest)

    def add_session(self, digest: bytes, token: bytes, seconds: float) -> None:
        self.write("DELETE FROM {schema}sessions WHERE expires < ?", now := time.time())
        self.write("INSERT INTO {schema}sessions VALUES (?, ?, ?) ON CONFLICT DO NOTHING", digest, token, now + seconds)

    def delete_session(self, digest: bytes) -> None:
        self.write("DELETE FROM {schema}sessions WHERE digest = ?", digest)

    def session_holder(self, digest: bytes) -> str | None:
        query = """SELECT name FROM {schema}sessions JOIN {schema}tokens ON tokens.digest = token
                   WHERE sessions.digest = ? AND expires > ?"""
        return self._name(query, digest, time.time())

    def _name(self, query: str, *parameters: object) -> str | None:
        return next((name for (name,) in self.read(query, *parameters)), None)
