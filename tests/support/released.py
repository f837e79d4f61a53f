"""The stores in tests/fixtures, opened as the current test's store."""

import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

from flowdeck.engine import approve, list_runs, resume
from flowdeck.engine.base.environment import environment_in
from flowdeck.engine.base.pins import pins_for
from flowdeck.engine.journal.events import RunCreated, encode_event
from flowdeck.engine.language import prompts
from flowdeck.engine.store.base import home, open_store
from tests.support.model_server import call
from tests.support.stored import sql

FIXTURES = Path(__file__).parents[1] / "fixtures"
WIDE = FIXTURES / "format-1-wide"
# The wide flow's runs in every format. `scripts/store_fixture.py` adds one for each new format.
WIDE_FIXTURES = sorted(dump.parent for dump in FIXTURES.glob("format-*/postgres.dump"))
# For each unfinished run of the wide fixture: the model calls and the tools that it still has to make.
LEFT_TO_DO = {"waiting": (3, ["stamp"]), "failed": (2, []), "interrupted": (3, [])}


def copy_wide_files(fixture=WIDE):
    shutil.copytree(fixture, Path.cwd(), dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.db", "*.dump"))


def install_wide_sqlite(fixture=WIDE):
    """Its runs were made in /fixture, and go on in the working folder."""
    copy_wide_files(fixture)
    shutil.copy(fixture / "flowdeck.db", home())
    if fixture != WIDE:
        _move_packed_runs()
        return
    with closing(sqlite3.connect(home() / "flowdeck.db")) as database, database:
        moved = "UPDATE events SET data = CAST(replace(CAST(data AS TEXT), '\"/fixture', ?) AS BLOB)"
        database.execute(moved, (f'"{Path.cwd()}',))


def install_wide_postgres(postgres, url, fixture=WIDE):
    copy_wide_files(fixture)
    subprocess.run([postgres.programs / "pg_restore", "--no-owner", "-d", url, fixture / "postgres.dump"], check=True)
    if fixture != WIDE:
        _move_packed_runs()
        return
    text = f"replace(convert_from(data, 'UTF8'), '\"/fixture', '\"{Path.cwd()}')"
    postgres.execute(f"UPDATE flowdeck.events SET data = convert_to({text}, 'UTF8')", url)


def _move_packed_runs():
    """From format 2 on a path may be inside a blob, so each event that has one is stored again, whole."""
    with closing(open_store()) as store:
        for number, run_id in sql(store, "SELECT number, id FROM runs"):
            for position, event in list(store.read(run_id)):
                if isinstance(event, RunCreated):
                    # The model server had another port then.
                    event.pins = pins_for(environment_in(Path.cwd()), event.key_names, list(event.pins))
                if b'"/fixture' in (data := encode_event(event)):
                    data = data.replace(b'"/fixture', f'"{Path.cwd()}'.encode())
                    sql(store, "UPDATE events SET data = ? WHERE run = ? AND position = ?", data, number, position)


def assert_wide_runs_are_whole():
    killed, failed, waiting, completed = runs = list_runs()

    assert [run.status for run in runs] == ["interrupted", "failed", "waiting", "completed"]
    assert [run.usage.calls for run in runs] == [45, 46, 45, 48]
    assert completed.output == "Re: Publish Edited draft. on the right"
    assert completed.variables["rows_output"] == "Re: Greet Ann\nRe: Greet Bo"
    assert "The model is away" in failed.error
    assert [(review.kind, review.content) for review in waiting.reviews] == [("confirm", {"text": "FILED"})]
    assert killed.variables["draft_output"] == "Edited draft."


def assert_wide_run_finishes(status, server):
    """With the text that was approved, and with no call, command, function or tool repeated."""
    server.script(lambda asked: "Filed." if len(asked.tool_results) == 2 else call("lost"), to="You file things")
    server.script(lambda asked: "It is filed." if asked.tool_results else call("lost"), to="You run the office")
    [run] = [run for run in list_runs() if run.status == status]
    for review in run.reviews:
        approve(review.id)

    result = resume(run.id)

    log = Path("effects.log")
    assert (result.status, result.output) == ("completed", "Publish Edited draft. on the right")
    assert (len(server.requests), log.read_text().split() if log.exists() else []) == LEFT_TO_DO[status]
    assert not Path("draft.txt").exists()


def reword_every_prompt(monkeypatch):
    for name, template in vars(prompts).copy().items():
        if name.isupper() and isinstance(template, str):
            monkeypatch.setattr(prompts, name, f"In other words: {template}")
