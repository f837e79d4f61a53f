"""What the agent loop says to a model and hears back, whatever carries it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, Protocol, TypeAlias

from flowdeck.engine.base.data import Data
from flowdeck.engine.flow.agents import LLM
from flowdeck.engine.journal.events import Usage
from flowdeck.engine.journal.messages import Message, ToolCall

# Worth trying again, and then the next fallback: "rate_limit", "unavailable" (5xx, no connection, a stall),
# "cut" (the stream broke off) and "empty". "quota" will not pass soon, so the fallback is next.
# "invalid" is a reply that did not fit its schema. The rest fail at once.
Fault: TypeAlias = Literal[
    "rate_limit", "unavailable", "cut", "empty", "quota", "invalid", "length", "key", "request", "context"
]
TRANSIENT_FAULTS = ("rate_limit", "unavailable", "cut", "empty")

# Receives each new piece of the answer and of the reasoning; one of the two may be empty.
OnText = Callable[[str, str], None]


@dataclass(frozen=True)
class ModelRequest:
    # With `model` always set.
    llm: LLM
    messages: list[Message]
    # In OpenAI's chat format.
    tools: list[dict[str, Data]] = field(default_factory=list)
    # A JSON Schema to hold the reply to, where the provider can. The prompt describes it in any case.
    schema: dict[str, Data] | None = None
    # For a script: the names that its replies may be listed under, and a reply that would do if there is none.
    script_keys: tuple[str, ...] = ()
    stub: Data = None


@dataclass(frozen=True)
class Reply:
    text: str = ""
    reasoning: str = ""
    tool_calls: list[ToolCall] = field(default_factory=list)
    # The model ran into its limit on tokens.
    truncated: bool = False
    usage: Usage = field(default_factory=lambda: Usage(calls=1))
    # The server reported no usage, so the tokens are a guess from the length of the text.
    estimated: bool = False
    # Which of a script's replies this is.
    script_entry: str = ""
    # What the provider wants back with this reply on the next turn.
    state: Data = None


class ModelError(Exception):
    """The message names the cause and, where there is one, the remedy."""

    def __init__(
        self,
        fault: Fault,
        message: str,
        *,
        retry_after: float | None = None,
        usage: Usage | None = None,
        script_entry: str = "",
    ) -> None:
        super().__init__(message)
        self.fault = fault
        self.retry_after = retry_after
        # Set where the provider had begun to answer, and so will bill the call.
        self.usage = usage
        self.script_entry = script_entry


class Model(Protocol):
    async def complete(self, request: ModelRequest, on_text: OnText) -> Reply:
        """One attempt, with no retry of its own. Raises only ModelError."""
