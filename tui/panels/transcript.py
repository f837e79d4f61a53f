"""An agent's work as one transcript: people's messages, reasoning, replies and calls, in the order that they came."""

from collections.abc import Iterable, Iterator
from operator import itemgetter
from typing import TypeAlias

from flowdeck.engine.journal.events import Answered, Compacted, MessageDelivered
from flowdeck.engine.journal.mailbox import OPENING_ID, Letter
from flowdeck.engine.journal.nodes import Attempt, Node
from flowdeck.engine.journal.speakers import names_of
from flowdeck.engine.journal.view import RunView
from flowdeck.tui.panels import transcript_rows as rows
from flowdeck.tui.panels.labels import about_of, reason_of
from flowdeck.tui.shared.text import GLYPHS, format_tokens, glimpse
from flowdeck.tui.widgets.blocks import Block, row_block, value_block
from flowdeck.tui.widgets.lines import Line, Part

_Happening: TypeAlias = Attempt | Node | MessageDelivered | Compacted | Answered
# A leader's calls of these show as the delegations that they start.
_DELEGATING = ("delegate_task", "execute_task")
_GAP = Block("", tight=True, line=Line())
_NOT_DELIVERED: dict[str, Part] = {"queued": ("queued", "warning"), "undelivered": ("not delivered", "error")}


class Transcript:
    """Builds the transcripts of one run. What has finished is built once."""

    def __init__(self, view: RunView) -> None:
        self._view = view
        self._opened: frozenset[str] = frozenset()
        self._keys: dict[Attempt, str] = {}
        self._finished: dict[tuple[object, ...], list[Block]] = {}

    def key(self, node: Node, part: str = "") -> str:
        """Names a row, uniquely among all runs."""
        return f"{self._view.id}:{node.address}:{part}"

    def blocks(self, node: Node, opened: frozenset[str], *, with_answer: bool) -> list[Block]:
        """Gives all that is on record. Without `with_answer`, the text of the final reply is left out."""
        self._opened = opened
        happenings = sorted(self._happenings(node), key=itemgetter(0))
        replies = [what for _, _, what in happenings if isinstance(what, Attempt) and what.model_reply]
        answer = replies[-1] if replies and not with_answer else None
        blocks = list(self._task(node))
        for _, owner, what in happenings:
            if isinstance(what, Attempt):
                blocks += self._reply(owner, what, is_answer=what is answer)
            elif isinstance(what, Node):
                blocks += self._child(what)
            elif isinstance(what, Compacted):
                key = self.key(owner, f"compacted {what.at}")
                blocks += rows.compaction_blocks(what, key, key in opened)
            elif isinstance(what, MessageDelivered):
                blocks += self._delivered(owner, what)
            else:
                blocks += rows.message_blocks(what.by, what.note or "No note.", status=("rejected it", "error"))
        return blocks

    def waiting_messages(self, node: Node) -> Iterator[Block]:
        """Gives the messages for this agent, or a member below it, that have not reached it."""
        for letter in self._view.mailbox:
            if not letter.delivered and (node.parent is None or _is_for(letter, node)):
                to = "" if letter.sent.address == node.address else letter.recipient.rpartition("/")[2]
                status = _NOT_DELIVERED[letter.status]
                yield from rows.message_blocks(letter.sent.by, letter.sent.text, to=to, status=status)

    def _happenings(self, node: Node) -> Iterator[tuple[float, Node, _Happening]]:
        view = self._view
        yield from ((each.at, node, each) for each in view.mailbox.delivered_at(node.address))
        yield from ((each.at, node, each) for each in view.compactions.get(node.address, ()))
        yield from ((each.ended.at, node, each) for each in node.attempts if each.ended and each.ended.kind == "model")
        for pause in node.pauses:
            if pause.answer and pause.answer.action == "reject":
                yield pause.answer.at, node, pause.answer
        for child in node.children:
            if child.kind == "attempt":
                yield from self._happenings(child)
            elif child.tool_call or child.delegation:
                yield child.started_at or 0, node, child

    def _task(self, node: Node) -> Iterator[Block]:
        if any(each.id == OPENING_ID for each in self._view.mailbox.delivered_at(node.address)[:1]):
            return
        request = next((tried.model_request for tried in node.attempts if tried.model_request), None)
        if request and request["messages"]:
            key = self.key(node, "task")
            yield from rows.folded_text(key, key in self._opened, "Task", request["messages"][-1]["content"] or "")

    def _delivered(self, node: Node, event: MessageDelivered) -> Iterable[Block]:
        if event.id == OPENING_ID:
            return rows.message_blocks(event.by, event.text, to=node.name)
        status = "given again in this rerun" if event.carried_from else "delivered"
        return rows.message_blocks(event.by, event.text, status=(status, "faint"))

    def _reply(self, node: Node, call: Attempt, *, is_answer: bool) -> list[Block]:
        assert call.ended
        if (key := self._keys.get(call)) is None:
            key = self._keys[call] = self.key(node, f"{call.name} {call.ended.at}")
        state = (call, is_answer, key in self._opened)
        if state not in self._finished:
            self._finished[state] = list(self._reply_blocks(call, key, is_answer=is_answer))
        # Only a team's board has tools whose calls are no nodes.
        has_board = node.notes and "board" in node.notes
        return [*self._finished[state], *self._board_calls(node, call, key)] if has_board else self._finished[state]

    def _reply_blocks(self, call: Attempt, key: str, *, is_answer: bool) -> Iterator[Block]:
        assert call.ended
        reply = call.model_reply
        if call.ended.fault == "dropped":
            yield row_block([(f"  {GLYPHS['cancelled']} The reply under way was dropped", "muted")])
        elif call.ended.error is not None:
            yield from rows.folded_text(key, key in self._opened, "↻ A call failed", call.ended.error, "error")
        elif reply:
            if reply["reasoning"].strip():
                yield from rows.folded_text(key, key in self._opened, "Thought", reply["reasoning"], "aside")
            if reply["text"].strip() and (reply["tool_calls"] or not is_answer):
                yield value_block(reply["text"].strip())

    def _board_calls(self, node: Node, call: Attempt, reply_key: str) -> Iterator[Block]:
        following = node.attempts[node.attempts.index(call) + 1 :]
        request = following[0].model_request if following else None
        results = {each.get("tool_call_id"): each["content"] for each in request["messages"]} if request else {}
        with_nodes = {child.tool_call["tool"] for child in node.children if child.tool_call}
        for number, made in enumerate(call.model_reply["tool_calls"] if call.model_reply else ()):
            if made["name"] in with_nodes or made["name"].startswith(_DELEGATING):
                continue
            key = f"{reply_key} {number}"
            arguments = made["arguments"]
            yield rows.call_row(key, key in self._opened, "done", made["name"], arguments, ("", ""))
            if key in self._opened:
                yield from rows.call_details(made["name"], arguments)
                yield rows.result_block(results.get(made["id"]))

    def _child(self, node: Node) -> list[Block]:
        key, state = self.key(node), self._view.state_of(node)
        is_open = key in self._opened
        if node.delegation:
            return list(self._delegation(node, state, key, is_open))
        if node.ended is None:
            return list(rows.tool_blocks(node, state, key, is_open))
        if (finished := (node, node.ended.at, is_open)) not in self._finished:
            self._finished[finished] = list(rows.tool_blocks(node, state, key, is_open))
        return self._finished[finished]

    def _delegation(self, node: Node, state: str, key: str, is_open: bool) -> Iterator[Block]:
        assert node.delegation
        left: list[Part] = [(f"{GLYPHS[state]} ", state), (f"→ {node.delegation['member']}", "accent")]
        tokens = f" {format_tokens(node.usage.tokens)}" if node.usage.tokens else ""
        yield rows.fold(key, is_open, [*left, (f"  {about_of(node)}", "")], [(tokens, "faint")])
        if is_open:
            yield from map(rows.inside, self.blocks(node, self._opened, with_answer=True))
        else:
            yield from self._said_to_member(node)
        if node.error:
            yield row_block([(" " * rows.INDENT + glimpse(reason_of(node)), "error")])

    def _said_to_member(self, delegation: Node) -> Iterator[Block]:
        """Keeps a person's messages and answers in sight while the member's own transcript is folded."""
        said: list[tuple[float, str, str, str, str]] = []
        for node in delegation.walk():
            if member := node.delegation:
                messages = self._view.mailbox.delivered_at(node.address)
                said += [(each.at, each.by, each.text, member["member"], "delivered") for each in messages]
            for pause in node.pauses:
                answer, asker = pause.answer, node.parent.delegation if node.parent else None
                if answer and asker and "answer" in answer.values and rows.is_question(pause.opened):
                    about = f"answers: {glimpse(pause.opened.message)}"
                    said.append((answer.at, answer.by, str(answer.values["answer"]), asker["member"], about))
        for _, by, text, to, status in sorted(said):
            yield from rows.message_blocks(by, text, to=to, status=(status, "faint"))


def _is_for(letter: Letter, node: Node) -> bool:
    sent = letter.sent
    if sent.address:
        step = node.parent if node.kind == "attempt" and node.parent else node
        return sent.address == step.address or sent.address.startswith(f"{node.address}/")
    return not sent.to or sent.to in names_of(node) or (node.plan is not None and sent.to in node.plan.speakers)


def spaced(blocks: Iterable[Block]) -> list[Block]:
    """Puts a blank line after each run of rows, unless what follows belongs to its last row."""
    result: list[Block] = []
    for block in blocks:
        is_prose = block.line is None and not block.indent
        if result and result[-1].line and result[-1].tight and (is_prose or block.text.startswith("❯")):
            result.append(_GAP)
        result.append(block)
    return result
