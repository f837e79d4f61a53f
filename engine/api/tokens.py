"""`client.tokens`: the secrets by which `flowdeck serve` knows a person."""

import hashlib
import secrets

from flowdeck.engine.base.data import shorten
from flowdeck.engine.base.errors import UsageError
from flowdeck.engine.base.limits import MAX_NAME_CHARS, MAX_SESSION_DAYS
from flowdeck.engine.journal.approvers import is_approver
from flowdeck.engine.store.base import Store

SESSION_SECONDS = MAX_SESSION_DAYS * 86_400


class Tokens:
    """A person has one token. Only digests are stored, so neither a token nor a session can be read back."""

    def __init__(self, store: Store) -> None:
        self._tables = store.tokens

    def names(self) -> list[str]:
        return self._tables.names()

    def issue(self, name: str) -> str:
        """Returns a new token for this person. It ends their earlier one, with its sessions."""
        if not 0 < len(name) <= MAX_NAME_CHARS or name != name.strip() or not name.isprintable() or "," in name:
            raise UsageError(
                f"A name is 1 to {MAX_NAME_CHARS} visible characters, with no comma and no space at either end, "
                f"not {shorten(repr(name))}."
            )
        if other := next((known for known in self.names() if known != name and is_approver(name, [known])), None):
            raise UsageError(f"{other} has a token, and {name} would pass for the same person. Write it as {other}.")
        token = f"flowdeck_{secrets.token_hex(32)}"
        self._tables.set_token(name, _digest(token))
        return token

    def revoke(self, name: str) -> None:
        """Ends the person's token and its sessions."""
        if name not in (names := self.names()):
            holders = f"These have one: {shorten(', '.join(names), 300)}." if names else "Nobody has one."
            raise UsageError(f"There is no token for {name!r}. {holders}", code="not_found")
        self._tables.delete_token(name)

    def holder(self, token: str) -> str | None:
        return self._tables.token_holder(_digest(token))

    def start_session(self, token: str) -> str:
        """Returns a secret for a browser to keep in place of the token."""
        session = secrets.token_hex(32)
        self._tables.add_session(_digest(session), _digest(token), SESSION_SECONDS)
        return session

    def session_holder(self, session: str) -> str | None:
        return self._tables.session_holder(_digest(session))

    def end_session(self, session: str) -> None:
        self._tables.delete_session(_digest(session))


def _digest(secret: str) -> bytes:
    # 256 random bits need no salt and no slow hash.
    return hashlib.sha256(secret.encode(errors="replace")).digest()
