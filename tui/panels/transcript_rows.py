"""The parts of a transcript: a person's message, and the rows that open to what they stand for."""

from collections.abc import Iterable, Iterator

from flowdeck.engine.base.data import Data
from flowdeck.engine.base.wording import count
from flowdeck.engine.journal.events import Compacted, PauseOpened
from flowdeck.engine.journal.nodes import Node
from flowdeck.tui.panels.labels import REUSED, reason_of
from flowdeck.tui.shared.text import GLYPHS, format_duration, format_tokens, glimpse
from flowdeck.tui.shared.tool_labels import Arguments, row_for, tool_label
from flowdeck.tui.widgets.blocks import Block, row_block, value_block
from flowdeck.tui.widgets.lines import Part

INDENT = 4
_QUICK_SECONDS = 1


def fold(key: str, is_open: bool, left: Iterable[Part], right: Iterable[Part] = ()) -> Block:
    return row_block([("▾ " if is_open else "▸ ", "faint"), *left], right, key=key)


def inside(block: Block) -> Block:
    return block._replace(indent=block.indent + INDENT)


def message_blocks(by: str, text: str, *, to: str = "", status: Part = ("", "")) -> Iterator[Block]:
    sender: list[Part] = [("❯ ", "accent"), (by or "you", "accent"), (f" → {to}" if to else "", "muted")]
    yield row_block([*sender, ("  ", ""), status])
    yield Block(text, tone="strong", indent=2)


def folded_text(key: str, is_open: bool, title: str, text: str, tone: str = "") -> Iterator[Block]:
    yield fold(key, is_open, [(title, "muted"), ("" if is_open else f"  {glimpse(text)}", "faint")])
    if is_open:
        yield Block(text.strip(), tone=tone, indent=INDENT)


def call_row(key: str, is_open: bool, state: str, tool: str, arguments: Arguments | str, note: Part) -> Block:
    label = tool_label(tool, arguments)
    left: list[Part] = [(f"{GLYPHS[state]} ", state), (label.verb, "secondary")]
    left += [(f" {label.subject}" if label.subject else "", ""), (f" {label.figures}", "muted")]
    return fold(key, is_open, left, [note])


def call_details(tool: str, arguments: Arguments | str) -> Iterator[Block]:
    """Gives what the row may have left out of the call, exactly."""
    row = row_for(tool, arguments)
    if not isinstance(arguments, dict):
        yield Block(arguments, tone="muted", tight=True, indent=INDENT)
    elif row and row.diff:
        yield Block(row.diff(arguments), "diff", tight=True, indent=INDENT)
    elif row and list(arguments) == [row.subject]:
        yield Block(f"{row.verb} {arguments[row.subject]}", tone="muted", tight=True, indent=INDENT)
    elif arguments:
        yield inside(value_block(arguments))._replace(tight=True)


def result_block(result: Data) -> Block:
    if result in (None, ""):
        return Block("No output.", tone="muted", indent=INDENT)
    return inside(Block(result.rstrip("\n")) if isinstance(result, str) else value_block(result))


def tool_blocks(node: Node, state: str, key: str, is_open: bool) -> Iterator[Block]:
    call = node.tool_call
    assert call
    ended = node.attempts[-1].ended if node.attempts else None
    answer = node.pauses[-1].answer if node.pauses else None
    # A person may have edited the arguments before allowing the call.
    started = node.attempts[-1].started if node.attempts else None
    arguments = started.request["arguments"] if started and started.request else call["arguments"]
    yield call_row(key, is_open, state, call["tool"], arguments, _tool_note(node, state))
    if is_open:
        yield from call_details(call["tool"], arguments)
        if node.error:
            yield Block(reason_of(node), tone="error", indent=INDENT)
        elif ended:
            yield result_block(ended.result)
        else:
            yield Block(f"No result: {state}." if node.ended else "No result yet.", tone="muted", indent=INDENT)
    elif node.error and state == "failed":
        yield row_block([(" " * INDENT + glimpse(reason_of(node)), "error")])
    if answer and answer.action == "approve" and is_question(node.pauses[-1].opened):
        yield from message_blocks(answer.by, str(answer.values.get("answer", "")))
    elif answer and answer.note:
        yield from message_blocks(answer.by, answer.note)


def _tool_note(node: Node, state: str) -> Part:
    if state not in ("done", "failed", "running"):
        return f" {'waits for you' if state == 'waiting' else state}", state
    if node.reused:
        return f" {REUSED} reused", "secondary"
    last = node.attempts[-1] if node.attempts else None
    seconds = last.ended.at - last.started.at if last and last.started and last.ended else 0
    return (f" {format_duration(seconds)}" if seconds >= _QUICK_SECONDS else "", "faint")


def compaction_blocks(event: Compacted, key: str, is_open: bool) -> Iterator[Block]:
    sizes = f"{format_tokens(event.tokens_before)} → {format_tokens(event.tokens_after)} tokens"
    done = []
    if event.summarized_to:
        done.append(f"{count(event.summarized_to - 1, 'message')} summarized")
    if event.stubbed_to > event.summarized_to:
        done.append("old tool results left out")
    if event.cut_to > max(event.stubbed_to, event.summarized_to):
        done.append(f"long results cut to {event.cut_chars:,} characters")
    yield fold(key, is_open, [(f"Compacted {sizes}", "warning"), (f"  {', '.join(done)}", "muted")])
    if not is_open:
        return
    why = "The provider refused the request as too long" if event.refused else "The window was nearly full"
    kept = "The task and people's messages are still sent, and the agent can fetch a result again."
    yield Block(f"{why} ({event.window:,} tokens): {', '.join(done)}. {kept}", tone="muted", indent=INDENT)
    if event.summary:
        yield inside(value_block(event.summary))


def is_question(pause: PauseOpened) -> bool:
    """Says whether an agent opened the pause with `ask_user`."""
    return pause.kind == "ask" and pause.name == "ask_user"


def choices_of(question: PauseOpened) -> list[str]:
    return [str(choice) for choice in (question.fields or {})["answer"].choices or ()]


def question_blocks(question: PauseOpened, how: str) -> Iterator[Block]:
    yield Block(f"{GLYPHS['waiting']} {question.message}", tone="warning", tight=True)
    for number, choice in enumerate(choices_of(question), 1):
        yield Block(f"{number}  {choice}", tight=True, indent=2)
    yield Block(how, tone="muted", indent=2)
