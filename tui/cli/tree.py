"""A whole run as text, for `flowdeck show`."""

import time
from collections.abc import Iterator
from textwrap import indent

from msgspec import UNSET

from flowdeck.engine.base.data import Data, as_text, block_text, shorten
from flowdeck.engine.base.errors import UsageError
from flowdeck.engine.journal import notes
from flowdeck.engine.journal.nodes import Node
from flowdeck.engine.journal.result import RunResult
from flowdeck.engine.journal.standard_error import stderr_of
from flowdeck.engine.journal.view import RunView
from flowdeck.tui.cli.outcome import headline, next_steps
from flowdeck.tui.shared.node_wording import LONGEST_REASON, answer_text, facts_of, label_of, own_error
from flowdeck.tui.shared.text import GLYPHS

_PREVIEW = 100


def draw_run(view: RunView) -> str:
    result, created = RunResult.of(view), view.created
    started = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(created.at))
    about = (created.name, created.definition.path, started, result.rerun_of and f"rerun of {result.rerun_of}")
    variables = {"input": created.input} if created.input is not None else {}
    sections = {
        "Steps": [line for node in view.root.children for line in _draw(view, node, "")],
        "Variables": [f"{name} = {_preview(value)}" for name, value in (variables | result.variables).items()],
        "Warnings": result.warnings,
        "Error": [result.error] if result.error else [],
        "Output": [block_text(result.output)] if result.output is not None else [],
    }
    blocks = [" · ".join(filter(None, about)) + "\n" + headline(view)]
    blocks += [_section(title, "\n".join(lines)) for title, lines in sections.items() if lines]
    return "\n\n".join(filter(None, [*blocks, "\n".join(next_steps(view)).strip()]))


def draw_step(view: RunView, wanted: str) -> str:
    """One node in full: all that it sent and got."""
    node = view.nodes.get(wanted) or next((node for node in view.root.walk() if node.name == wanted), None)
    if node is None:
        raise UsageError(f"The run has no step {wanted!r}. `flowdeck show {view.id}` lists them.")
    blocks = ["\n".join(_draw(view, node, ""))]
    if calls := [tried for tried in node.attempts if tried.started and tried.started.kind == "model"]:
        for message in node.messages_of(calls[-1]):
            blocks.append(_section(message.role.title(), message.text or as_text(message.as_chat().get("tool_calls"))))
    if (output := _output_of(node)) is not UNSET:
        blocks.append(_section("Output", block_text(output)))
    if stderr := stderr_of(node):
        blocks.append(_section("Standard error", stderr))
    return "\n\n".join([*blocks, _section("Error", node.error)] if node.error else blocks)


def _section(title: str, body: str) -> str:
    return f"{title}\n{indent(body, '  ')}"


def _draw(view: RunView, node: Node, margin: str) -> Iterator[str]:
    state = view.state_of(node)
    label = label_of(node)
    facts = [label if label != node.name else "", "not taken" if state == "untaken" else state, *facts_of(node)]
    yield f"{margin}{GLYPHS[state]} {node.address}  {' · '.join(filter(None, facts))}"
    if state == "untaken":
        return
    yield from (f"{margin}    {line}" for line in _details(node))
    for child in node.children:
        yield from _draw(view, child, margin + "  ")


def _details(node: Node) -> Iterator[str]:
    for topic, note in (node.notes or {}).items():
        if note.text and topic not in notes.NOT_REASONS:
            yield f"why: {shorten(note.text, LONGEST_REASON)}"
    for pause in node.pauses:
        if pause.answer:
            yield f"{pause.opened.kind}: {answer_text(pause.answer)}"
    if error := own_error(node):
        yield f"error: {error}"
    elif stderr := stderr_of(node):
        yield f"stderr: {_preview(stderr)}"
    # A step that only holds others would repeat the output of the last of them.
    if (node.attempts or not node.children) and (output := _output_of(node)) is not UNSET:
        yield f"output: {_preview(output)}"


def _output_of(node: Node) -> Data:
    if node.kind == "tool" and node.attempts and (call := node.attempts[-1].ended) and call.error is None:
        return call.result
    return node.ended.output if node.ended else node.streamed or UNSET


def _preview(value: Data) -> str:
    return shorten(as_text(value), _PREVIEW) or ("null" if value is None else '""')
