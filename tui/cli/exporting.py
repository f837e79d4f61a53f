"""Sends an export to a file, or to standard output."""

import json
from pathlib import Path

from flowdeck.engine.api.history import History
from flowdeck.engine.base.atomic_files import write_atomically
from flowdeck.engine.base.errors import UsageError
from flowdeck.engine.base.wording import reason_of
from flowdeck.tui.cli.streams import say, write_bytes, write_data, write_json, write_report

_BY_SUFFIX = {".csv": "csv", ".xlsx": "xlsx", ".json": "json"}


def export_run(history: History, run_id: str, form: str | None, step: str, output: Path | None) -> None:
    named = _BY_SUFFIX.get(output.suffix.lower()) if output else None
    form = form or named or "md"
    if named and named != form:
        raise UsageError(f"{output} would not open, since the format is {form}. Change the name, or --format.")
    if form in ("csv", "xlsx"):
        _export_table(history, run_id, form, step, output)
    elif step:
        raise UsageError("--step names the loop of a table. Add --format csv or --format xlsx.")
    elif form == "json":
        journal = history.export_journal(run_id)
        if output:
            _save(output, json.dumps(journal).encode() + b"\n")
        else:
            write_json(journal)
    else:
        text = history.export_report(run_id) if form == "md" else history.export_test(run_id)
        if output:
            _save(output, text.encode())
        else:
            (write_report if form == "md" else write_data)(text)


def _export_table(history: History, run_id: str, form: str, step: str, output: Path | None) -> None:
    data, warning = history.export_table(run_id, "csv" if form == "csv" else "xlsx", step=step)
    if output:
        _save(output, data)
    elif form == "csv":
        write_data(data.decode("utf-8-sig"))
    else:
        write_bytes(data)
    if warning:
        say(f"Warning: {warning}.")


def _save(path: Path, data: bytes) -> None:
    try:
        write_atomically(path.expanduser(), data)
    except (OSError, ValueError, RuntimeError) as error:
        raise UsageError(f"{path} cannot be written: {reason_of(error)}") from None
    say(f"Wrote {path}.")
