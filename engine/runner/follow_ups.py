"""Creates the runs of a conversation: the first of a chat, and each follow-up of a completed run."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from msgspec import structs

from flowdeck.engine.base.data import Data
from flowdeck.engine.base.errors import UsageError
from flowdeck.engine.flow.flow import AgentFlow
from flowdeck.engine.flow.focus import find_partner, focused
from flowdeck.engine.journal.events import Move, Talk
from flowdeck.engine.journal.moves import moved
from flowdeck.engine.journal.nodes import Node
from flowdeck.engine.journal.speakers import last_speaker, nobody_called
from flowdeck.engine.journal.view import RunView
from flowdeck.engine.loading.check.report import check_flow
from flowdeck.engine.loading.prompt_texts import PromptTexts
from flowdeck.engine.runner.answers import without_keys
from flowdeck.engine.runner.definitions import load_definition
from flowdeck.engine.runner.folders import require_folder
from flowdeck.engine.runner.launch import Launch, create_run
from flowdeck.engine.runner.run_environment import given_again
from flowdeck.engine.store.base import Store
from flowdeck.engine.store.reading import load_view
from flowdeck.engine.store.sqlite import current_user


def create_chat(
    store: Store, flow: AgentFlow, launch: Launch, text: str, *, member: str, by: str
) -> tuple[str, AgentFlow]:
    """Returns the new run's id and its flow. The message is also the run's input."""
    partner = find_partner(flow, member)
    talk = Talk(text=text, by=by or current_user(), step=partner.step, members=list(partner.members))
    flow = focused(flow, talk.step, talk.members)
    return create_run(
        store, flow, replace(launch, input=text, options=structs.replace(launch.options, talk=talk))
    ), flow


def create_follow_up(
    store: Store, earlier: RunView, text: str, *, to: str, by: str, flow: AgentFlow | None
) -> tuple[str, AgentFlow]:
    """Returns the new run's id and its flow, which is the one that the earlier run was started with."""
    source, node = _find_conversation(store, earlier, to)
    require_folder(earlier.id, earlier.created)
    # Only the latest run of a chain is told of a move.
    created = moved(source.created, Move(folder=earlier.created.folder, flow=earlier.created.definition.path))
    before = earlier.created.options
    if flow is None and not created.definition.path:
        raise UsageError(f"This flow has no file. Go on with it in Python: say({earlier.id!r}, TEXT, flow=flow).")
    step, members = _place_of(source, node)
    definition = structs.replace(created.definition, files=given_again(created, created.definition.files))
    flow = focused(flow or load_definition(earlier.id, definition), step, members)
    folder, prompts = Path(earlier.created.folder), given_again(created, created.definition.prompts)
    read = {*check_flow(flow, PromptTexts(folder, saved=prompts)).inputs, *flow.variables, *flow.inputs}
    variables = {name: value for name, value in _variables_at(source, node).items() if name in read}
    text = without_keys(store, earlier.id, text)
    text, run_input, variables = given_again(created, [text, created.input, variables])
    number = (before.talk.number if before.talk else 1) + 1
    talk = Talk(
        text=text,
        by=by or current_user(),
        step=step,
        members=members,
        run=source.id,
        address=node.address,
        number=number,
    )
    options = structs.replace(before, rerun_of="", rerun_from="", follows=earlier.id, talk=talk, attach=[])
    return create_run(store, flow, Launch(run_input, variables, options, folder, prompts=prompts)), flow


def _find_conversation(store: Store, latest: RunView, to: str) -> tuple[RunView, Node]:
    """Looks back along the chain, as `to` may name someone who had no part in its latest runs."""
    first = latest
    for first in _chain(store, latest):
        if node := last_speaker(first, to):
            return first, node
    if to:
        raise nobody_called(first, to, "that has spoken")
    raise UsageError(f"No agent or team spoke in the run {latest.id}, so there is no conversation to go on with.")


def _chain(store: Store, view: RunView) -> Iterator[RunView]:
    yield view
    while (run_id := view.created.options.follows) and store.runs(run_id, limit=1):
        view = load_view(store, run_id)
        yield view


def _place_of(view: RunView, node: Node) -> tuple[str, list[str]]:
    """Gives the step's key in the whole flow's plan, and the ids that lead down to the member."""
    lineage = list(node.lineage())
    members = [above.delegation["member"] for above in reversed(lineage) if above.delegation]
    if talk := view.created.options.talk:
        return talk.step, talk.members + members
    return next(above.plan.key for above in lineage if above.plan), members


def _variables_at(view: RunView, node: Node) -> dict[str, Data]:
    variables = {name: write.value for name, write in view.variables(node).items()}
    for above in reversed(list(node.lineage())):
        if above.kind in ("item", "round"):
            variables |= above.detail or {}
    return variables
