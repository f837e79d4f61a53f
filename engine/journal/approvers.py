"""Says whose answer counts at a pause that names its approvers."""

import unicodedata
from collections.abc import Collection, Sequence


def is_approver(name: str, approvers: Collection[str]) -> bool:
    """With no approvers, anyone is one. Names match in any case."""
    return not approvers or _plain(name) in map(_plain, approvers)


def only(approvers: Sequence[str]) -> str:
    """Words the limit as "Only ana or ben may answer"."""
    *others, last = approvers
    return f"Only {', '.join(others)} or {last} may answer" if others else f"Only {last} may answer"


def _plain(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
