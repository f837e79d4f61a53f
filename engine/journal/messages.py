"""A conversation with a model: messages, and the parts that they are made of."""

from typing import Literal, NotRequired, Self, TypeAlias, TypedDict, TypeVar

import msgspec

from flowdeck.engine.base.data import Data

Role: TypeAlias = Literal["system", "user", "assistant", "tool"]
PDF = "application/pdf"


class _Part(msgspec.Struct, frozen=True, omit_defaults=True, tag=True):
    pass


class Text(_Part, frozen=True):
    text: str


class ToolCall(_Part, frozen=True):
    id: str
    name: str
    # As the model wrote them, which may not be JSON.
    arguments: str


class ToolResult(_Part, frozen=True):
    call_id: str
    text: str


class Reasoning(_Part, frozen=True):
    text: str
    # The model that reasoned. No other is sent `state`.
    model: str = ""
    # What the provider wants back on the next turn, such as a signature. Only its protocol's module looks inside.
    state: Data = None


class Attachment(_Part, frozen=True):
    """A file whose bytes are in the store."""

    digest: str
    media_type: str
    name: str = ""
    # A model that cannot take it may go on without it.
    optional: bool = False
    # Of a PDF file.
    pages: int = 0


class AttachedFile(msgspec.Struct, frozen=True, omit_defaults=True):
    """A file as it was read for a step or a run: its text, and its images. A PDF file is also kept as it is."""

    name: str
    text: str = ""
    parts: tuple[Attachment, ...] = ()
    warnings: tuple[str, ...] = ()


Part: TypeAlias = Text | ToolCall | ToolResult | Reasoning | Attachment
P = TypeVar("P", bound=_Part)


class ChatFunction(TypedDict):
    name: str
    arguments: str


class ChatToolCall(TypedDict):
    id: str
    type: Literal["function"]
    function: ChatFunction


class ChatMessage(TypedDict):
    """A message as it is journaled and fingerprinted: OpenAI's chat format, with attachments by digest."""

    role: Role
    tool_call_id: NotRequired[str]
    content: str | None
    tool_calls: NotRequired[list[ChatToolCall]]
    attachments: NotRequired[list[dict[str, Data]]]


class Message(msgspec.Struct, frozen=True):
    """One message. A message in the role `tool` holds one result."""

    role: Role
    parts: tuple[Part, ...]

    @classmethod
    def of(cls, role: Role, text: str) -> Self:
        return cls(role, (Text(text),))

    @classmethod
    def from_chat(cls, chat: ChatMessage) -> Self:
        parts: list[Part] = []
        if "tool_call_id" in chat:
            parts.append(ToolResult(chat["tool_call_id"], chat["content"] or ""))
        elif chat["content"] is not None:
            parts.append(Text(chat["content"]))
        parts += [ToolCall(call["id"], **call["function"]) for call in chat.get("tool_calls", ())]
        parts += [msgspec.convert(attachment, Attachment) for attachment in chat.get("attachments", ())]
        return cls(chat["role"], tuple(parts))

    @property
    def text(self) -> str:
        """What was said, or what the tool gave. Reasoning is left out."""
        return "".join(part.text for part in self.parts if isinstance(part, Text | ToolResult))

    def parts_of(self, kind: type[P]) -> list[P]:
        return [part for part in self.parts if isinstance(part, kind)]

    def followed_by(self, text: str) -> "Message":
        return Message(self.role, (*self.parts, Text(text)))

    def as_chat(self) -> ChatMessage:
        """Converts it, without its reasoning. Fingerprints depend on the order of these keys."""
        chat: ChatMessage
        if results := self.parts_of(ToolResult):
            chat = {"role": self.role, "tool_call_id": results[0].call_id, "content": self.text}
        elif calls := self.parts_of(ToolCall):
            chat = {"role": self.role, "content": self.text or None, "tool_calls": list(map(_chat_call, calls))}
        else:
            chat = {"role": self.role, "content": self.text}
        if attachments := self.parts_of(Attachment):
            chat["attachments"] = msgspec.to_builtins(attachments)
        return chat


def _chat_call(call: ToolCall) -> ChatToolCall:
    return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}


class HistoryLink(TypedDict):
    """Points to messages that an earlier call has put in the journal: `count` of them, after its system prompt."""

    address: str
    call: str
    count: int


class RecordedRequest(TypedDict):
    """What a model call sent. Its `messages` replace those from `offset` on in the node's call before it."""

    model: str
    offset: int
    messages: list[ChatMessage]
    # Stands between the system prompt and the other messages.
    history: NotRequired[HistoryLink]
    # The model's context window in tokens, where it is known.
    window: NotRequired[int]
    # On a conversation's first call only.
    tools: NotRequired[list[dict[str, Data]]]
    schema: NotRequired[dict[str, Data] | None]


class RecordedCall(TypedDict):
    id: str
    name: str
    arguments: str


class RecordedReply(TypedDict):
    text: str
    reasoning: str
    tool_calls: list[RecordedCall]
    model: str
    # See `Reasoning.state`.
    state: NotRequired[Data]
    # The protocol that carried it, or "litellm".
    route: NotRequired[str]
    # What was left out of the request, or lost from it.
    warnings: NotRequired[list[str]]
    truncated: NotRequired[bool]
    # The server reported no usage.
    estimated: NotRequired[bool]
    # Where a schema was asked for: the value that fits it, or why there is none.
    value: NotRequired[Data]
    misfit: NotRequired[str]
    # The tool whose call it wrote as text.
    written_call: NotRequired[str]
    # It was empty, and `text` is what the model had said beside its last tool calls.
    said_earlier: NotRequired[bool]
    # For an outside agent's turn: the ids of the changes that it made to files.
    writes: NotRequired[list[str]]


class History(msgspec.Struct, frozen=True):
    """The questions and answers so far of an agent that keeps its history."""

    messages: tuple[Message, ...]
    # Where the journal has all but the last of them.
    link: HistoryLink
