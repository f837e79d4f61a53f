"""What `flowdeck models` prints."""

import asyncio
import shlex
from dataclasses import asdict, dataclass
from pathlib import Path

from flowdeck.engine.api.models import (
    KEY_VARIABLES,
    Finding,
    Inventory,
    key_source,
    keys_file,
    outside_agents,
    try_model,
    usable_models,
)
from flowdeck.engine.base.data import Data
from flowdeck.engine.base.errors import UsageError
from flowdeck.engine.journal.events import Usage
from flowdeck.tui.cli import exit_codes
from flowdeck.tui.cli.streams import reserve_stdout, say, write_json, write_report
from flowdeck.tui.shared.model_wording import LOCAL_STARTS, finding_lines, price_of, window_of
from flowdeck.tui.shared.text import format_usage


@dataclass(frozen=True)
class _Section:
    """One part of the listing, both as a table and as a field of the JSON."""

    title: str
    rows: list[tuple[str, ...]]
    field: str
    data: Data


def report_inventory(*, every: bool, as_json: bool) -> int:
    inventory = asyncio.run(usable_models(Path.cwd()))
    sections = [_keys(inventory), _servers(inventory), _models(inventory, every=every), _agents()]
    if as_json:
        write_json({"default": inventory.default} | {section.field: section.data for section in sections})
    else:
        write_report("\n\n".join(_draw(section) for section in sections))
        say(f"\n{_next_steps(inventory)}")
    return exit_codes.OK


def how_to_get_a_model() -> str:
    variables = ", ".join(list(KEY_VARIABLES.values())[:3])
    lines = [
        "No model can be used here yet. Either:",
        f"  Set a key, such as {variables}, in the environment or in .env.",
        "  Or paste one: start flowdeck, and press m.",
        "  Or start a local model:",
        *(f"    {title:<11}{command}" for title, command in LOCAL_STARTS),
    ]
    return "\n".join(lines)


def report_trial(model: str, *, as_json: bool) -> int:
    if not model:
        raise UsageError("--test takes a model's name. `flowdeck models` lists those that can be used here.")
    reserve_stdout()
    findings = asyncio.run(_try(model, quietly=as_json))
    works, usage = all(finding.ok for finding in findings), sum((finding.usage for finding in findings), Usage())
    if as_json:
        fields = ("check", "ok", "detail", "fix", "seconds")
        checks = [{name: getattr(finding, name) for name in fields} for finding in findings]
        write_json({"model": model, "ok": works, "checks": checks, "tokens": usage.tokens, "cost": usage.cost})
    elif usage.calls:
        say(format_usage(usage))
    return exit_codes.OK if works else exit_codes.FAILED


async def _try(model: str, *, quietly: bool) -> list[Finding]:
    say(f"Trying {model}…")
    findings = []
    async for finding in try_model(model, Path.cwd()):
        findings.append(finding)
        if not quietly:
            write_report("\n".join(finding_lines(finding)))
    return findings


def _keys(inventory: Inventory) -> _Section:
    places = {"environment": "in the environment", ".env": "in .env", "saved": f"saved in {keys_file()}"}
    data = [asdict(keyed) | {"source": key_source(keyed.variable, Path.cwd())} for keyed in inventory.providers]
    rows: list[tuple[str, ...]] = [
        (
            f"{'✗' if key['problem'] else '✓'} {key['provider']}",
            key["variable"],
            key["problem"] or places[key["source"]],
        )
        for key in data
    ]
    return _Section("Keys", rows, "keys", data)


def _servers(inventory: Inventory) -> _Section:
    rows: list[tuple[str, ...]] = []
    data = []
    for server in inventory.servers:
        if server.problem:
            rows.append((f"– {server.title}", server.address, f"{server.problem} ({server.variable} sets the address)"))
        else:
            rows.append((f"✓ {server.title}", server.address, "answers"))
        data.append(asdict(server) | {"models": [f"{server.provider}/{model.name}" for model in server.models]})
    return _Section("Local servers", rows, "servers", data)


def _models(inventory: Inventory, *, every: bool) -> _Section:
    shown = [model for model in inventory.models if every or model.featured]
    rows: list[tuple[str, ...]] = [("MODEL", "WINDOW", "PER MILLION TOKENS IN / OUT", "")] if shown else []
    for model in shown:
        notes = {"the default": model.model == inventory.default, "no tools": model.calls_tools is False}
        rows.append((model.model, window_of(model), price_of(model), ", ".join(filter(notes.get, notes))))
    if more := len(inventory.models) - len(shown):
        rows.append((f"and {more} more: --all", "", "", ""))
    return _Section("Models", rows, "models", [asdict(model) for model in inventory.models])


def _agents() -> _Section:
    found = outside_agents(Path.cwd())
    rows: list[tuple[str, ...]] = [(f"✓ {agent['title']}", f"acp: {agent['name']}", agent["path"]) for agent in found]
    return _Section("Outside agents", rows, "agents", found)


def _draw(section: _Section) -> str:
    widths = [max(map(len, column)) for column in zip(*section.rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in section.rows]
    return "\n  ".join([section.title, *(lines or ["none"])])


def _next_steps(inventory: Inventory) -> str:
    if inventory.best is None:
        return how_to_get_a_model()
    model = shlex.quote(inventory.best)
    lines = [f"To try one:  flowdeck models --test {model}", f"To use one:  flowdeck run FLOW --model {model}"]
    if inventory.best != inventory.default:
        lines.append(f"To make it the default:  export FLOWDECK_MODEL={model}")
    return "\n".join(lines)
