"""The model calls that sum up the old turns of a long conversation."""

from flowdeck.engine.agents.conversation import Conversation
from flowdeck.engine.agents.turns import Turn
from flowdeck.engine.execution.endings import record_ending
from flowdeck.engine.execution.exceptions import StepFailed
from flowdeck.engine.execution.frame import Frame
from flowdeck.engine.flow.agents import LLM
from flowdeck.engine.journal.messages import Message, ToolCall
from flowdeck.engine.journal.nodes import Node
from flowdeck.engine.language import prompts
from flowdeck.engine.models.base import ModelRequest

# The start of the name of a summary's node.
SUMMARY_NODE = "~summary"
_CHARS_IN_A_WORD = 8
_RESULT_CHARS = 1000
_SMALLEST_REQUEST_CHARS = 1000


def was_too_long(node: Node) -> bool:
    """Says whether the provider refused the node's latest call as too long."""
    ended = node.attempts[-1].ended if node.attempts else None
    return ended is not None and ended.fault == "context"


async def summarize(
    frame: Frame, llm: LLM, conversation: Conversation, places: range, *, request_chars: int, summary_chars: int
) -> str:
    """Folds these messages into the conversation's summary so far, in as many calls as it takes for each to fit."""
    summary = conversation.compacted.summary if conversation.compacted else ""
    start = places.start
    while start < places.stop:
        lines = _lines_that_fit(conversation.messages, range(start, places.stop), request_chars)
        end = start + len(lines)
        inner = frame.at(f"{SUMMARY_NODE}-{start}-{end - 1}")
        request = prompts.SUMMARIZE.format(
            task=_clipped(conversation.task.text, request_chars // 8),
            summary=summary or prompts.NO_OUTPUT,
            turns="\n".join(lines),
            words=max(summary_chars // _CHARS_IN_A_WORD, 20),
        )
        try:
            summary = _clipped(await _ask(inner, llm, request) or summary, summary_chars)
            start = end
        except StepFailed:
            if not was_too_long(inner.node) or request_chars < _SMALLEST_REQUEST_CHARS or len(lines) == 1:
                raise
            request_chars = min(request_chars, sum(map(len, lines))) // 2
    return summary


async def _ask(frame: Frame, llm: LLM, request: str) -> str:
    frame.begin("decision", "summary of earlier turns")
    conversation = Conversation(prompts.SUMMARIZER, None, Message.of("user", request))
    # A summary that ran into the length limit still serves.
    sent = ModelRequest(llm.model_copy(update={"on_length": "keep"}), conversation.visible())
    try:
        reply = await Turn(frame, 1, sent, None, conversation).take()
    except BaseException as ending:
        record_ending(frame, ending)
        raise
    frame.end(output=reply["text"])
    return reply["text"].strip()


def _lines_that_fit(messages: list[Message], places: range, most_chars: int) -> list[str]:
    """Gives one text for each message, from the first on, and at least one."""
    lines: list[str] = []
    left = most_chars
    for place in places:
        line = _clipped(_as_line(messages[place], place), most_chars // 2)
        left -= len(line)
        if left < 0:
            break
        lines.append(line)
    return lines


def _as_line(message: Message, place: int) -> str:
    if message.role == "tool":
        return prompts.SUMMARIZED_RESULT.format(id=place, text=_clipped(message.text, _RESULT_CHARS))
    calls = [f"{call.name}({_clipped(call.arguments, _RESULT_CHARS)})" for call in message.parts_of(ToolCall)]
    return f"{message.role}: {' '.join(filter(None, (message.text, *calls)))}"


def _clipped(text: str, most_chars: int) -> str:
    return text if len(text) <= most_chars else text[: max(most_chars - 1, 0)] + "…"
