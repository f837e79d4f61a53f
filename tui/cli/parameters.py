"""The arguments and options that several commands share."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from flowdeck.engine.base.errors import FlowdeckError, UsageError
from flowdeck.engine.base.wording import nearest

if TYPE_CHECKING:
    from flowdeck.engine.api.client import Client


def open_client() -> "Client":
    from flowdeck.engine.api.client import Client

    return Client()


def read_pairs(flag: str, written: list[str] | None) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for pair in written or ():
        name, equals, value = pair.partition("=")
        if not equals or not (name := name.strip()):
            raise UsageError(f"{flag} takes NAME=VALUE, not {pair!r}.")
        if pairs.setdefault(name, value) != value:
            raise UsageError(f"{flag} gives {name} twice, as {pairs[name]!r} and as {value!r}. Give it once.")
    return pairs


def read_models(written: list[str] | None) -> dict[str, str]:
    """Reads each `--model MODEL` and `--model AGENT=MODEL`, as `client.runs.rerun` takes them."""
    from flowdeck.engine.journal.events import EVERY_AGENT

    models: dict[str, str] = {}
    for word in written or ():
        name, equals, model = (part.strip() for part in word.rpartition("="))
        if not model or (equals and not name):
            raise UsageError(f"--model takes MODEL or AGENT=MODEL, not {word!r}.")
        if (first := models.setdefault(name or EVERY_AGENT, model)) != model:
            raise UsageError(f"--model gives {name or 'the run'} both {first} and {model}. Give one.")
    return models


def find_flow(written: str) -> Path:
    """A path, with or without its ending, or the name of a bundled flow."""
    from flowdeck.flows import bundled_flows

    bundled = bundled_flows()
    for path in (Path(written + ending) for ending in ("", ".yaml", ".yml")):
        if path.is_file():
            return path
    if written in bundled:
        return bundled[written]
    if written and Path(written).exists():
        return Path(written)
    nearby = [str(path) for path in _flow_files(Path(written).parent)]
    close = nearest(written, [*nearby, *bundled], cutoff=0.7)
    advice = f"Did you mean {close}?" if close else f"The bundled flows are: {', '.join(bundled)}."
    raise UsageError(f"There is no file or bundled flow {written!r}. {advice}")


def _flow_files(folder: Path) -> list[Path]:
    files = (path for pattern in ("*.yaml", "*.yml", "*.py") for path in folder.glob(pattern))
    return sorted(path for path in files if not path.name.endswith(".test.yaml"))


def _complete_flow(incomplete: str) -> list[str]:
    from flowdeck.flows import bundled_flows

    folder = incomplete[: incomplete.rfind("/") + 1]
    files = [folder + path.name for path in _flow_files(Path(folder))]
    folders = [f"{folder}{path.name}/" for path in Path(folder).glob("[!.]*/")]
    return [*files, *folders, *bundled_flows()]


def _complete_run(incomplete: str) -> list[str]:
    with suppress(FlowdeckError), open_client() as client:
        return client.history.ids(incomplete, limit=30)
    return []


def _complete_review() -> list[tuple[str, str]]:
    with suppress(FlowdeckError), open_client() as client:
        return [(pause.id, pause.kind) for _, pause in client.reviews.pending(brief=True)]
    return []


_FLOW_HELP = "A YAML or Python file, a team file, or the name of a bundled flow."

Flow = Annotated[str, Argument(metavar="FLOW", help=_FLOW_HELP, autocompletion=_complete_flow)]
Flows = Annotated[list[str], Argument(metavar="FLOW", help=_FLOW_HELP, autocompletion=_complete_flow)]
RunId = Annotated[str, Argument(metavar="RUN", help="A run's id, or the start of it.", autocompletion=_complete_run)]
ReviewIds = Annotated[
    list[str] | None,
    Argument(metavar="REVIEW...", help="Each review's id, or the start of it.", autocompletion=_complete_review),
]
Json = Annotated[bool, Option("--json", help="Print JSON on stdout.")]
Headless = Annotated[bool, Option("--headless", help="Print plain progress, even on a terminal.")]
Detach = Annotated[bool, Option("--detach", help="Leave it to a background runner, and print its id.")]
Variables = Annotated[list[str] | None, Option("--var", metavar="NAME=VALUE", help="Set a variable. May be repeated.")]
Models = Annotated[
    list[str] | None,
    Option("--model", metavar="[AGENT=]MODEL", help="Replace every model, or one agent's or team's. May be repeated."),
]
Model = Annotated[str, Option("--model", metavar="MODEL", help="Replace every model of the run.", show_default=False)]
