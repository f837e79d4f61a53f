"""A run's warnings. One that comes again for other items, rounds or calls of the same step is counted, not listed."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

from flowdeck.engine.journal.events import Warned
from flowdeck.engine.journal.sent_log import NOT_SENT

# What differs from one item to the next: numbers and quoted values.
_PARTICULARS = re.compile(r"""\d[\d.,]*|(?<!\w)'.*?'(?!\w)|".*?\"""", re.DOTALL)


@dataclass(slots=True)
class _Group:
    first: Warned
    addresses: set[str]

    def __str__(self) -> str:
        times = len(self.addresses)
        return self.first.text if times == 1 else f"{self.first.text} ({times:,} times; this is the first)"


class WarningLog:
    """Iterates over one line for each distinct warning, in the order that they first came."""

    def __init__(self) -> None:
        self._groups: dict[tuple[str, str, int], _Group] = {}
        # The group of each warning, by its address and then its text.
        self._recorded: dict[str, dict[str, _Group]] = {}

    def add(self, warned: Warned, step: str = "") -> None:
        """`step` is the plan key that the warning's address belongs to."""
        if self.has(warned.address, warned.text):
            return
        gist = warned.text
        if warned.address:
            gist = warned.topic or _PARTICULARS.sub("", gist.replace(warned.address, ""))
        # Two warnings at one address are two, however alike.
        groups = (self._groups.setdefault((step, gist, rank), _Group(warned, set())) for rank in count())
        group = next(group for group in groups if warned.address not in group.addresses)
        group.addresses.add(warned.address)
        self._recorded.setdefault(warned.address, {})[warned.text] = group

    def has(self, address: str, text: str) -> bool:
        return text in self._recorded.get(address, ())

    def at(self, address: str) -> list[str]:
        """Gives the warnings of one node, without its address."""
        return [text.removeprefix(f"{address}: ") for text in self._recorded.get(address, ())]

    def is_repeat(self, warned: Warned) -> bool:
        group = self._recorded.get(warned.address, {}).get(warned.text)
        return group is not None and group.first.address != warned.address

    def first_about_the_work(self) -> str | None:
        """Passes over those of a notice or a trace that could not be sent."""
        return next((str(group) for group in self._groups.values() if group.first.topic != NOT_SENT), None)

    def repeated(self) -> list[str]:
        return [str(group) for group in self._groups.values() if len(group.addresses) > 1]

    def __iter__(self) -> Iterator[str]:
        return map(str, self._groups.values())

    def __len__(self) -> int:
        return len(self._groups)
