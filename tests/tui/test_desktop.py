"""The console's desktop notices."""

import re

import pytest

from flowdeck.engine import load_flow, resume
from flowdeck.engine.api.client import Client
from flowdeck.tui.shared.desktop import desktop_notice
from flowdeck.tui.shared.run_news import RunNews
from tests.support.runs import console, release_notes, until
from tests.support.yaml_flows import approved, run_yaml

NAME = "a;b\x07\x1b]0;x\x9c\n<b>"
SHOWN = "a,b��]0,x� ‹b›"


@pytest.mark.parametrize(
    ("variables", "sequence"),
    [
        ({"TERM": "xterm-256color"}, f"\x1b]9;Flowdeck: {SHOWN}\x07"),
        ({"TERM": "foot"}, f"\x1b]777;notify;Flowdeck;{SHOWN}\x07"),
        ({"TERM": "xterm-kitty"}, f"\x1b]99;i=ID:d=0;Flowdeck\x1b\\\x1b]99;i=ID:p=body;{SHOWN}\x1b\\"),
        ({"TMUX": "x"}, f"\x1bPtmux;\x1b\x1b]9;Flowdeck: {SHOWN}\x07\x1b\\"),
    ],
)
def test_each_terminal_gets_its_own_sequence_and_no_name_ends_it(variables, sequence):
    assert re.sub(r"i=\w+", "i=ID", desktop_notice(NAME, variables)) == sequence


def test_each_batch_and_each_ending_is_news_once(store):
    client = Client(store)

    def looks(times=3):
        waiting = {pause.id: run_id for run_id, pause in client.reviews.pending(brief=True)}
        return [text for _ in range(times) if (text := news.look(waiting))]

    earlier = run_yaml("name: Old\nsteps: [{approve: Go}]")
    run_yaml("name: Old\nsteps: [{shell: 'false'}]")
    news = RunNews(client)
    assert looks() == []

    batch = run_yaml("name: Notes\nsteps: [{parallel: [{approve: A}, {approve: B}]}]")
    load_flow("flow.yaml").run(rehearse=True)
    assert looks() == [f"Notes waits for 2 answers (run {batch.id})."]

    approved(earlier)
    assert looks() == [f"Old has completed (run {earlier.id})."]
    failed = run_yaml("name: Notes\nsteps: [{shell: 'false'}]")
    assert looks() == [f"Notes has failed (run {failed.id})."]
    resume(failed.id)
    assert looks() == [f"Notes has failed (run {failed.id})."]


async def test_the_console_writes_it_to_the_terminal(store, monkeypatch):
    story, written = release_notes(store, "running"), []
    async with console(store, story.id) as pilot:
        monkeypatch.setattr(pilot.app, "_write_to_terminal", written.append)
        story.pause("draft/writer")
        pilot.app.announce_reviews()
        await until(pilot, lambda: any("Release notes waits for 1 answer" in text for text in written))
