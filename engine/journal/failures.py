"""`Failure`: why a step or a run did not complete, as data. Front ends read this and never parse an error's text."""

from typing import Any, Literal, Self, TypeAlias

import msgspec

from flowdeck.engine.base.errors import FlowdeckError

# docs/command-line.md says what each means. A stored code is plain text, since a newer version may have more.
FailureCode: TypeAlias = Literal[
    "model",
    "tool",
    "function",
    "command",
    "file",
    "timeout",
    "placeholder",
    "invalid_output",
    "verify",
    "branches",
    "step",
    "stopped",
    "rejected",
    "aborted",
    "cancelled",
    "budget",
    "limit",
    "strict",
    "missing_tools",
    "cannot_continue",
    "internal",
]

CODE_OF_EFFECT: dict[str, FailureCode] = {
    "model": "model",
    "tool": "tool",
    "function": "function",
    "shell": "command",
    "read": "file",
    "write": "file",
}


class Failure(msgspec.Struct, kw_only=True, frozen=True):
    # Where it began, which stays the same as it passes up through the steps around that one. Empty: the run itself.
    address: str
    code: str
    # What went wrong, without the address and without a command to type.
    reason: str

    @classmethod
    def of(cls, error: FlowdeckError) -> Self:
        return cls(address=error.address, code=error.code, reason=error.reason)

    def __getitem__(self, key: str) -> Any:
        return msgspec.structs.asdict(self)[key]

    def seen_from(self, address: str) -> str:
        """Gives the reason, led by where it began unless that is `address`."""
        if self.address in ("", address) or self.code in ("budget", "stopped"):
            return self.reason
        return f"{self.address}: {self.reason}"
