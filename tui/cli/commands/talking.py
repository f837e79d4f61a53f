"""Speaking to a run's agents."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from flowdeck.tui.cli import exit_codes, streams
from flowdeck.tui.cli.parameters import Detach, Json, RunId, open_client

if TYPE_CHECKING:
    from flowdeck.engine.journal.mailbox import Letter
    from flowdeck.engine.journal.view import RunView


def say(
    run: RunId,
    text: Annotated[str, Argument(metavar="TEXT", help="The message. - reads stdin.")],
    to: Annotated[
        str, Option("--to", metavar="STEP", help="A step's name, a member's id or an address.", show_default=False)
    ] = "",
    now: Annotated[bool, Option("--now", help="Drop the reply that the agent is writing.")] = False,
    as_json: Json = False,
    detach: Detach = False,
    _headless: Annotated[bool, Option("--headless", hidden=True)] = False,
) -> int:
    """Send a message to an agent, or follow up on a run.

    The agent reads it before its next model call. For a completed run, a new run goes on from the conversation of its
    last agent or team, and prints and exits like `run`.

    \b
    Examples:
      flowdeck say 7f3a "Leave the tests alone" --to coder --now
      flowdeck say 7f3a "Now make it shorter"
    """
    from flowdeck.engine.journal.result import RunResult
    from flowdeck.tui.cli.headless import enter_folder, execute
    from flowdeck.tui.cli.starting import read_input

    streams.reserve_stdout()
    with open_client() as client:
        run_id = client.history.find(run)
        enter_folder(client.history.created(run_id))
        said = client.talk.say(run_id, read_input(text) or "", to=to, now=now)
        if said.letter is None:
            return execute(client, said.run_id, flow=said.flow, as_json=as_json, detach=detach)
        view = client.history.view(run_id)
    streams.say(_receipt(view, said.letter))
    if as_json:
        streams.write_json(RunResult.of(view).to_dict())
    return exit_codes.OK


def _receipt(view: "RunView", letter: "Letter") -> str:
    whom = letter.recipient
    if letter.status == "delivered":
        return f"Delivered to {whom}."
    if letter.status == "undelivered":
        return f"Not delivered: {whom} has finished. Once the run has completed, `flowdeck say` starts a follow-up."
    node = view.nodes.get(letter.sent.address)
    if node and any(pause.is_open and pause.opened.kind == "review" for pause in node.pauses):
        return f"Queued for {whom}, whose output is under review. It reads the message only if that is rejected."
    if view.status == "waiting":
        return f"Queued for {whom}. The run still waits for a person: flowdeck reviews"
    if view.status != "running":
        return f"Queued for {whom}, who reads it once the run goes on: flowdeck resume {view.id}"
    if not letter.sent.address:
        return f"Queued for {whom}, who is not at work now, and reads it on starting. Failing that, the run reports it."
    return f"Queued for {whom}, who reads it before its next model call."
