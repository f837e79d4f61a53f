"""What the agent loop says to a model and hears back, whatever carries it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, Protocol, TypeAlias

from flowdeck.engine.base.data import Data
from flowdeck.engine.flow.agents import LLM
from flowdeck.engine.journal.events import Usage
from flowdeck.engine.journal.messages import Message, ToolCall

# Worth trying again, and then the next fallback: "rate_limit", "overloaded", "unavailable" (a 500, no connection,
# a stall), "cut" (the stream broke off), "empty" and "slip" (the provider could not read the model's tool call).
# The fallback is next after "quota", "stalled" (a long silence), "refusal" and "gone" (no such model).
# "invalid" is a reply that did not fit its schema. The rest fail at once.
Fault: TypeAlias = Literal[
    "rate_limit",
    "overloaded",
    "unavailable",
    "cut",
    "empty",
    "slip",
    "quota",
    "stalled",
    "refusal",
    "gone",
    "invalid",
    "length",
    "key",
    "request",
    "context",
]
TRANSIENT_FAULTS = ("rate_limit", "overloaded", "unavailable", "cut", "empty", "slip")
FALLBACK_FAULTS = ("quota", "stalled", "refusal", "gone")

# Receives each new piece of the answer and of the reasoning; one of the two may be empty.
OnText = Callable[[str, str], None]


@dataclass(frozen=True)
class Progress:
    """What a model is doing while it gives no text."""

    activity: Literal["thinking", "calling"]
    # For a call: its tool, and the characters of its arguments so far.
    tool: str = ""
    size: int = 0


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
    # The messages' attachments in base64, by digest. The gateway loads them.
    files: dict[str, str] = field(default_factory=dict, repr=False)
    on_progress: Callable[[Progress], None] | None = None
    # Is told what a call has cost if it is cancelled after the provider took it.
    on_dropped: Callable[[Usage], None] | None = None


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
    # The protocol that carried it, or "litellm".
    route: str = ""
    # What was left out of the request, or lost from it.
    warnings: list[str] = field(default_factory=list)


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
        # Set where the provider had taken the request, and so may bill it.
        self.usage = usage
        self.script_entry = script_entry


class Model(Protocol):
    async def complete(self, request: ModelRequest, on_text: OnText) -> Reply:
        """One attempt, with no retry of its own. Raises only ModelError."""
