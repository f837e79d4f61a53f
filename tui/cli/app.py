"""Puts the commands together, and turns whatever goes wrong into a message and an exit code."""

from itertools import takewhile
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from flowdeck.engine.base.errors import FlowdeckError, UsageError
from flowdeck.engine.base.wording import nearest
from flowdeck.tui.cli import commands, exit_codes
from flowdeck.tui.cli.streams import plug_closed_streams, say, write_data, write_json

_ON_A_FOLDER = "FOLDER"


class _CommandOrFolder(TyperGroup):
    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        word = args[0]
        if word in self.commands or word.startswith("-") or ctx.resilient_parsing:
            return super().resolve_command(ctx, args)
        if Path(word).is_dir():
            return super().resolve_command(ctx, [_ON_A_FOLDER, *args])
        close = nearest(word, list(commands.MODULE_OF))
        advice = f"Did you mean `flowdeck {close}`?" if close else "`flowdeck --help` lists the commands."
        if Path(word).is_file():
            advice = f"To run that file: flowdeck run {word}"
        raise UsageError(f"There is no command or folder {word!r}. {advice}")

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, commands.MODULE_OF))
        room = formatter.width - 6 - width
        for heading, names in commands.GROUPS.items():
            with formatter.section(heading):
                formatter.write_dl(
                    [(name.ljust(width), self.commands[name].get_short_help_str(room)) for name in names]
                )


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        write_data(f"flowdeck {version('flowdeck')}")
        raise typer.Exit


def _flowdeck(
    context: typer.Context,
    _version: Annotated[bool, typer.Option("--version", help="Print the version.", callback=_print_version)] = False,
) -> int | None:
    """Run multi-agent flows: watch them live, review them, and never pay for a finished model call twice.

    With no command, or with a folder, it opens the console: the flows found there, runs and waiting reviews.

    \b
    Examples:
      flowdeck demo
      flowdeck models
      flowdeck new hello && flowdeck run hello.yaml --rehearse
      flowdeck COMMAND --help
    """
    if context.invoked_subcommand:
        return None
    from flowdeck.tui.cli.commands.running import console

    return console(Path.cwd())


def _build(first_word: str) -> typer.Typer:
    app = typer.Typer(
        cls=_CommandOrFolder,
        subcommand_metavar="[FOLDER | COMMAND ...]",
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
        epilog="Exit codes: 0 completed, 1 failed, 2 bad flow or usage, 3 waiting for a person, "
        "4 a limit was reached, 5 cancelled or rejected, 130 Ctrl+C.",
        # Plain help needs no Rich, whose import would take as long as the rest of the command.
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )
    app.callback(invoke_without_command=True)(_flowdeck)
    # Setting up the commands that were not asked for would only cost time.
    if first_word in commands.MODULE_OF:
        app.command(first_word)(commands.load(first_word))
        return app
    from flowdeck.tui.cli.commands.running import console

    for name in commands.MODULE_OF:
        app.command(name)(commands.load(name))
    app.command(_ON_A_FOLDER, hidden=True)(console)
    return app


def invoke(arguments: list[str]) -> int:
    try:
        plug_closed_streams()
        _require_text(arguments)
        if len(arguments) == 2 and arguments[0] == "watch" and not arguments[1].startswith("-"):
            # Typer imports pydantic to read any argument, which is a sixth of the wait for the console's first frame.
            return commands.load("watch")(arguments[1])
        app = _build(arguments[0] if arguments else "")
        return app(arguments, prog_name="flowdeck", standalone_mode=False) or exit_codes.OK
    except typer.TyperException as error:
        context = getattr(error, "ctx", None)
        hint = f"\nSee `{context.command_path if context else 'flowdeck'} --help`."
        return _refuse(arguments, error.format_message() + hint, exit_codes.BAD_USAGE)
    except UsageError as error:
        from flowdeck.tui.cli.problems import describe_refusal

        return _refuse(arguments, describe_refusal(error), exit_codes.BAD_USAGE, error)
    except OSError as error:
        return _refuse(arguments, _explain(error), exit_codes.BAD_USAGE)
    except FlowdeckError as error:
        return _refuse(arguments, str(error), exit_codes.FAILED, error)
    except Exception as error:
        from flowdeck.engine.base.user_code import describe_error

        fault = FlowdeckError(f"A fault in Flowdeck itself: {describe_error(error)}", code="internal")
        return _refuse(arguments, str(fault), exit_codes.FAILED, fault)


def _require_text(arguments: list[str]) -> None:
    for word in arguments:
        if (readable := word.encode(errors="replace").decode()) != word:
            raise UsageError(f"The argument {readable[:60]!r} is not UTF-8 text.")


def _explain(error: OSError) -> str:
    if error.filename:
        return f"{error.filename}: {error.strerror}."
    # Only asking for the working folder fails so, with no file to name.
    return "The working folder has been deleted." if isinstance(error, FileNotFoundError) else f"{error}."


def _refuse(arguments: list[str], message: str, code: int, error: FlowdeckError | None = None) -> int:
    say(message)
    # Read from the words themselves, since parsing them may be what failed.
    if "--json" in takewhile(lambda word: word != "--", arguments):
        from flowdeck.engine.journal.failures import Failure
        from flowdeck.engine.journal.result import RunResult

        try:
            write_json(RunResult(error=message, failure=Failure.of(error or UsageError(message))).to_dict())
        except FlowdeckError:
            return exit_codes.FAILED
    return code
