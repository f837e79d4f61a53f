"""`recall_result`: the tool by which an agent reads again what compaction took out of its conversation."""

from functools import partial

from flowdeck.engine.agents.call_order import PendingCall
from flowdeck.engine.agents.conversation import Conversation
from flowdeck.engine.agents.strategy import BadCallError, OfferedTool, Strategy
from flowdeck.engine.base.data import Data, digest
from flowdeck.engine.base.limits import MAX_TOOL_RESULT_CHARS
from flowdeck.engine.execution.effects import Effect, Outcome, also_in_rehearsal, perform
from flowdeck.engine.execution.frame import Frame
from flowdeck.engine.execution.strands import Strand
from flowdeck.engine.language import prompts

RECALL = "recall_result"
_PARAMETERS = {
    "type": "object",
    "properties": {"id": {"type": "integer"}, "offset": {"type": "integer", "minimum": 0}},
    "required": ["id"],
}


def recall_offer(conversation: Conversation, strategy: Strategy) -> OfferedTool:
    def accept(arguments: dict[str, Data]) -> PendingCall:
        text = _page(conversation, int(arguments["id"]), int(arguments.get("offset", 0)))
        return PendingCall.of(partial(_record, strategy.child(RECALL), arguments, text), "concurrent")

    return OfferedTool(RECALL, prompts.RECALL, _PARAMETERS, accept)


def _page(conversation: Conversation, place: int, offset: int) -> str:
    messages = conversation.messages
    if not 0 <= place < len(messages) or messages[place].role != "tool":
        raise BadCallError(prompts.NO_SUCH_RESULT.format(id=place))
    assert conversation.compacted
    # As many characters as the window has tokens fill about a quarter of it.
    text, end = messages[place].text, offset + min(conversation.compacted.window, MAX_TOOL_RESULT_CHARS)
    if end >= len(text):
        return text[offset:] or prompts.NO_OUTPUT
    return prompts.RESULT_PART.format(text=text[offset:end], end=end, total=len(text), id=place)


async def _record(frame: Frame, arguments: dict[str, Data], text: str, strand: Strand) -> str:
    """Shows the call in the run's tree like any other."""

    async def give() -> Outcome:
        return Outcome(text)

    frame.strand = strand
    request = {"tool": RECALL, "arguments": arguments}
    frame.begin("tool", detail=request)
    await perform(
        frame, Effect("call", "tool", digest(request), also_in_rehearsal(give), request, reusable=False), give
    )
    frame.end()
    return text
