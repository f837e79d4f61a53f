"""Notices an address that tries one wrong token after another."""

import time
from collections.abc import Callable

from flowdeck.engine.base.errors import UsageError
from flowdeck.engine.base.limits import MAX_WRONG_TOKENS

WINDOW_SECONDS = 60


class Guesses:
    """Only a token that has proved wrong comes here, so a guesser cannot lock anyone out."""

    def __init__(self, report: Callable[[str], None]) -> None:
        self._report = report
        self._tried: dict[str, set[int]] = {}
        self._since = time.monotonic()

    def refusal(self, address: str, token: str) -> UsageError:
        """Counts different tokens, since a program that repeats a revoked one is not guessing."""
        if time.monotonic() > self._since + WINDOW_SECONDS:
            self._tried, self._since = {}, time.monotonic()
        tried = self._tried.setdefault(address, set())
        if len(tried) >= MAX_WRONG_TOKENS:
            return UsageError("Too many wrong tokens have been tried. Check yours.", code="too_many_guesses")
        tried.add(hash(token))
        if len(tried) == MAX_WRONG_TOKENS:
            self._report(f"warning: {address} has tried {MAX_WRONG_TOKENS} wrong tokens within a minute.")
        return UsageError("That token is wrong, or has been revoked.", code="unauthorized")
