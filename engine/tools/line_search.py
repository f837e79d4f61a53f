"""Finds a plain text or a regular expression in lines, within a time limit."""

import math
import re
import time
from collections.abc import Iterator

from flowdeck.engine.base.data import shorten
from flowdeck.engine.base.keys import Secrets
from flowdeck.engine.base.limits import MAX_EXPRESSION_CHARS, MAX_REGEX_REPEATS, MAX_SEARCH_SECONDS
from flowdeck.engine.tools.base import ToolError

_LINE_CHARS = 300


class LineSearch:
    def __init__(self, query: str, *, is_regex: bool, match_case: bool) -> None:
        self._query, self._match_case = query if match_case else query.lower(), match_case
        self._deadline = time.monotonic() + MAX_SEARCH_SECONDS
        self._pattern = None
        if is_regex:
            # Unlike `re`, it can be stopped in the middle of a match.
            import regex

            _require_small(query)
            try:
                self._pattern = regex.compile(query, 0 if match_case else regex.IGNORECASE)
            except (regex.error, RecursionError) as error:
                raise ToolError(f"`query` is not a valid regular expression: {error}") from error

    def lines_in(self, text: str, keys: Secrets) -> Iterator[tuple[int, str]]:
        """Yields each matching line after its number. Raises TimeoutError once a regular expression's time is up."""
        if self._pattern is None and self._find(text) < 0:
            return
        for number, line in enumerate(text.removesuffix("\n").split("\n"), 1):
            if self._find(line) >= 0:
                yield number, self._excerpt(line, keys)

    def _excerpt(self, line: str, keys: Secrets) -> str:
        start = 0
        if len(line) > _LINE_CHARS:
            # Hidden first, since a cut could fall inside a key.
            line = keys.hide(line)
            start = max(0, self._find(line) - _LINE_CHARS // 2)
        return ("…" if start else "") + shorten(line[start:], _LINE_CHARS)

    def _find(self, line: str) -> int:
        if self._pattern is None:
            return (line if self._match_case else line.lower()).find(self._query)
        left = self._deadline - time.monotonic()
        if left <= 0:
            raise TimeoutError
        found = self._pattern.search(line, timeout=left, concurrent=True)
        return found.start() if found else -1


def _require_small(expression: str) -> None:
    """Compiling has no time limit, and writes each counted repeat out in full."""
    if len(expression) > MAX_EXPRESSION_CHARS:
        raise ToolError(f"a regular expression may have {MAX_EXPRESSION_CHARS:,} characters. Write a shorter one")
    counts = re.findall(r"\{(\d+)", re.sub(r"\s", "", expression))
    if math.prod(max(1, int(count)) for count in counts) > MAX_REGEX_REPEATS:
        raise ToolError("the counted repeats in `query` are too large. Use + or * in their place")
