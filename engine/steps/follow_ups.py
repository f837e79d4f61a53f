"""The one step of a follow-up or a chat: its agent or team goes on from the conversation that earlier runs hold."""

from msgspec import UNSET

from flowdeck.engine.agents.conversation import Earlier, call_name
from flowdeck.engine.agents.teams import run_member
from flowdeck.engine.base.data import Data, as_text
from flowdeck.engine.execution.frame import Frame
from flowdeck.engine.flow.agents import Agent, Team
from flowdeck.engine.journal.events import MessageDelivered, Talk
from flowdeck.engine.journal.mailbox import OPENING_ID
from flowdeck.engine.journal.messages import History, Message
from flowdeck.engine.journal.nodes import Node
from flowdeck.engine.journal.notes import SESSION
from flowdeck.engine.journal.speakers import step_of
from flowdeck.engine.journal.view import RunView
from flowdeck.engine.language import prompts


async def run_exchange(frame: Frame, member: Agent | Team, talk: Talk, step_name: str) -> Data:
    if not frame.run.view.mailbox.get(OPENING_ID):
        frame.run.emit(
            MessageDelivered(id=OPENING_ID, address=frame.address, turn=1, text=talk.text, by=talk.by, after="")
        )
    chain = _earlier_parts(frame, talk)
    messages = tuple(message for _, node in chain for message in _messages_of(node))
    compactions = [event for view, node in chain for event in view.compactions.get(node.address, ())]
    frame.scope.histories = _member_histories([node for _, node in chain], member)
    session = chain[-1][1].note(SESSION) if chain else None
    earlier = Earlier(messages, compactions[-1] if compactions else None, session.values if session else None)
    return await run_member(frame, member, talk.text, step_name=step_name, earlier=earlier)


def _earlier_parts(frame: Frame, talk: Talk | None) -> list[tuple[RunView, Node]]:
    """Lists the nodes that hold the conversation so far, oldest first. Each holds only its own part."""
    parts = []
    while talk and talk.run:
        view = frame.run.journal.load_view(talk.run)
        node = view.nodes[talk.address]
        parts.append((view, node))
        # A member's conversation begins with its delegation, whatever its leader's goes back to.
        talk = None if node.kind == "delegation" else view.created.options.talk
    return parts[::-1]


def _messages_of(node: Node) -> list[Message]:
    """The answer is the one that the run went on with, which a reviewer may have edited."""
    last = next(tried for tried in reversed(node.attempts) if tried.model_request)
    return [*node.messages_of(last)[1:], _answer_of(node)]


def _answer_of(node: Node) -> Message:
    """Of several attempts at a step, the last one's answer is the step's."""
    outputs = (each.ended.output for each in (step_of(node), node) if each.ended and each.ended.output is not UNSET)
    return Message.of("assistant", as_text(next(outputs, None)) or prompts.NO_OUTPUT)


def _member_histories(nodes: list[Node], team: Agent | Team) -> dict[str, History]:
    """Gives the history that each member had come to. Only one with `history: true` reads it."""
    latest = {
        below.delegation["member"]: below
        for node in nodes
        for below in node.walk()
        if below is not node and below.delegation and below.state == "done"
    }
    latest.pop(team.id, None)
    histories = {}
    for member_id, node in latest.items():
        if first := node.latest_attempt(call_name(1)):
            # No call of this run holds any of it yet.
            histories[member_id] = History(
                (*node.messages_of(first)[1:], _answer_of(node)), {"address": "", "call": "", "count": 0}
            )
    return histories
