"""Opening a chat in the console."""

from pathlib import Path
from typing import Annotated

from typer import Option

from flowdeck.engine.base.errors import UsageError
from flowdeck.tui.cli import exit_codes
from flowdeck.tui.cli.parameters import Flow, Model, Variables, find_flow, open_client, read_pairs
from flowdeck.tui.cli.streams import is_interactive, say


def chat(
    flow: Flow,
    member: Annotated[
        str,
        Option("--with", metavar="ID", help="A step, agent or member. By default, the last.", show_default=False),
    ] = "",
    go_on: Annotated[bool, Option("--continue", "-c", help="Open this file's latest chat again.")] = False,
    variables: Variables = None,
    model: Model = "",
    rehearse: Annotated[bool, Option("--rehearse", help="Call no model, function, command or tool.")] = False,
) -> int:
    """Chat with a team, or with one of a flow's agents, in the console.

    Each message is a run that follows the one before, so the chat is kept when you leave.

    \b
    Examples:
      flowdeck chat team.yaml
      flowdeck chat notes.yaml --with writer
      flowdeck chat team.yaml --continue
    """
    path = find_flow(flow)
    if go_on:
        if member or variables or model or rehearse:
            raise UsageError("--continue goes on with the chat as it was started, so it takes no other option.")
        run_id = _latest_chat(path)
        _require_terminal(flow)
        from flowdeck.tui.app import open_console

        return _leave(open_console(folder=Path.cwd(), run_id=run_id))

    from flowdeck.engine.api.flows import check_flow, load_flow
    from flowdeck.tui.cli.starting import Request, launch_of

    loaded = load_flow(path)
    check_flow(loaded).raise_errors()
    with open_client() as client:
        partner = client.talk.chat_partner(loaded, member.strip())
    launch = launch_of(Request(path, None, read_pairs("--var", variables), model, rehearse, in_console=True), loaded)
    _require_terminal(flow)

    from flowdeck.tui.app import open_console
    from flowdeck.tui.screens.chat.chain import NewChat

    return _leave(open_console(folder=Path.cwd(), chat=NewChat(loaded, launch, member.strip(), partner)))


def _require_terminal(flow: str) -> None:
    if not is_interactive():
        raise UsageError(
            f"A chat needs a terminal. Without one, use `flowdeck run {flow} TEXT`, and then `flowdeck say RUN TEXT`."
        )


def _latest_chat(path: Path) -> str:
    with open_client() as client:
        of_file = (run for run in client.history.summaries() if run.path and Path(run.path).resolve() == path.resolve())
        for run in of_file:
            if client.history.created(run.id).options.talk:
                return run.id
    raise UsageError(f"There is no chat on {path} yet. Leave out --continue to start one.")


def _leave(run_id: str | None) -> int:
    if run_id:
        say(f"To open it again: flowdeck watch {run_id}")
    return exit_codes.OK
