"""Stored runs with fixed ids, times, user and paths, and helpers that drive the real console."""

import time
from contextlib import asynccontextmanager, closing
from pathlib import Path

import msgspec
import pytest
from rich.cells import cell_len

from flowdeck.engine.api.client import Client
from flowdeck.engine.base.data import digest
from flowdeck.engine.journal import events as ev
from flowdeck.engine.journal.result import RunResult
from flowdeck.engine.store.base import open_store
from flowdeck.engine.store.reading import load_view
from flowdeck.tui.app import FlowdeckApp

# 2025-06-02 09:30:00 UTC
NOW = 1_748_856_600.0
USER = "reviewer"
FOLDER = "/project"
MODEL = "openai/gpt-4o-mini"
LARGE, SMALL = (120, 36), (80, 24)
both_sizes = pytest.mark.parametrize("size", [LARGE, SMALL], ids=["120x36", "80x24"])

NOTES = """## What's new in 2.1

Imports are now **twice as fast**, and `sync --watch` no longer misses renamed files.

- Faster imports for large projects
- A new `--dry-run` flag
- Clearer errors when a token has expired"""


@pytest.fixture
def store():
    with closing(open_store()) as opened:
        yield opened


@pytest.fixture
def frozen(monkeypatch):
    """`time.time()` is NOW, in UTC, for USER. Not for tests with a real runner."""
    # On the test's own monkeypatch, so that a test which moves the clock on still ends with the real one.
    monkeypatch.setattr(time, "time", lambda: NOW)
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "UTC")
        patch.setenv("LOGNAME", USER)
        time.tzset()
        yield
    time.tzset()


def plan(name, kind="agent", about="", *children):
    return ev.Plan(key=name, name=name, kind=kind, about=about, children=list(children))


def _keyed(step, parent):
    key = ev.join_address(parent, step.name)
    return msgspec.structs.replace(step, key=key, children=[_keyed(child, key) for child in step.children])


class Story:
    """Writes a run's journal event by event. It holds the lease, as a live runner would, until `stop` or `die`."""

    def __init__(self, store, run_id, name, *steps, ago=42, **created):
        self.store, self.id, self.at = store, run_id, NOW - ago
        root = ev.Plan(key="", name=name, kind="flow", children=[_keyed(step, "") for step in steps])
        created = {"definition": ev.Definition(path=f"{FOLDER}/flow.yaml"), "models": [MODEL]} | created
        store.create(run_id, ev.RunCreated(name=name, plan=root, folder=FOLDER, at=self.at, **created))
        self._lease = store.lease(run_id)
        self.add(ev.RunnerStarted(pid=1))

    def add(self, *events, after=0):
        self.at += after
        self._lease.append([msgspec.structs.replace(event, at=self.at) for event in events])

    def start(self, address, **fields):
        self.add(ev.NodeStarted(address=address, **fields))

    def end(self, address, state="done", *, after=0, **fields):
        self.add(ev.NodeEnded(address=address, state=state, **fields), after=after)

    def note(self, address, topic, text="", **values):
        self.add(ev.Noted(address=address, topic=topic, text=text, values=values))

    def ask_model(self, address, prompt, *, turn=1):
        messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": prompt}]
        request = {"model": MODEL, "offset": 0, "messages": messages}
        self.add(ev.EffectStarted(address=address, name=f"call-{turn}", kind="model", fingerprint="", request=request))

    def reply(self, address, text, *, turn=1, after=1.0, reasoning="", priced=True, **fields):
        tokens = {"calls": 1, "input_tokens": 900, "output_tokens": len(text)}
        usage = ev.Usage(**tokens, priced_cost=0.003) if priced else ev.Usage(**tokens, unpriced_calls=1)
        result = {"text": text, "reasoning": reasoning, "tool_calls": [], "model": MODEL}
        fields = {"result": result, "usage": usage} | fields
        self.add(
            ev.EffectEnded(address=address, name=f"call-{turn}", kind="model", fingerprint="", **fields), after=after
        )

    def agent(self, address, prompt, text, **reply):
        """A whole agent step."""
        self.start(address)
        self.ask_model(address, prompt)
        self.reply(address, text, **reply)
        self.end(address, output=text, stored_as=[f"{address.rpartition('/')[2]}_output"])

    def delegate(self, address, task, team="desk"):
        member = address.rpartition("/")[2].partition("~")[0]
        self.start(
            address, kind="delegation", detail={"team": team, "leader": "editor", "member": member, "task": task}
        )
        self.ask_model(address, task)

    def pause(self, address, kind="review", **fields):
        """Opens a pause and returns its id."""
        fields = {"name": kind, "id": digest([self.id, address, kind])[:12], "editable": kind == "review"} | fields
        self.add(ev.PauseOpened(address=address, step=address.rpartition("/")[2], kind=kind, fingerprint="", **fields))
        return fields["id"]

    def send(self, command):
        self.store.send(self.id, msgspec.structs.replace(command, at=self.at, by=USER))

    def stop(self, status, **fields):
        """Returns the run's id."""
        view = load_view(self.store, self.id)
        view.apply(stopped := ev.RunStopped(status=status, commands_seen=len(view.commands), at=self.at, **fields))
        self._lease.append([stopped], summary=msgspec.json.encode(RunResult.of(view)))
        return self.die()

    def die(self):
        self._lease.release()
        return self.id


def release_notes(store, stage="waiting", run_id="7f3a9c21d4", *, notes=NOTES, ago=42, **created):
    """A run that lights every panel, as far as `stage`: running, interrupted, failed, waiting or completed.

    Returns its Story; a running one is still live.
    """
    branches = (
        plan("then", "branch", "", plan("publish", "shell", "./publish")),
        plan("else", "branch", "", plan("fix")),
    )
    steps = (
        plan("gather", "agent", "scout"),
        plan("research", "parallel", "", *(plan(name, "agent", "analyst") for name in ("issues", "commits", "docs"))),
        plan("draft", "team", "desk"),
        plan("judge", "agent", "critic"),
        plan("gate", "if", "{{verdict.score}} > {{threshold}}", *branches),
    )
    created = {"input": "v2.1", "variables": {"audience": "users", "threshold": 80}, "budget": {"usd": 2}} | created
    story = Story(store, run_id, "Release notes", *steps, ago=ago, **created)
    _research(story)
    story.start("draft")
    story.ask_model("draft", "Write notes on v2.1 for users")
    story.reply("draft", "I will have the facts checked first.", after=2.5)
    story.delegate("draft/checker", "Verify the import timings against the benchmarks")
    story.reply("draft/checker", "The timings hold: 2.1 times as fast.", after=5.2)
    story.end("draft/checker", output="The timings hold: 2.1 times as fast.")
    story.delegate("draft/writer", "Draft the notes in plain words")
    if stage in ("running", "interrupted"):
        story.add(ev.Streamed(address="draft/writer", text=notes[:140], reasoning="Lead with the speed-up."), after=3)
        if stage == "interrupted":
            story.die()
    elif stage == "failed":
        error = f"draft: {MODEL}: the provider is unavailable (503) (tried 3 times)"
        story.end("draft/writer", "failed", error=error, after=4)
        story.end("draft", "failed", error=error)
        story.stop("failed", error=error)
    else:
        _review(story, notes, answered=stage == "completed")
    return story


def _research(story):
    story.agent("gather", "List what changed in v2.1", "31 commits and 12 closed issues.", after=2.1)
    story.start("research")
    found = {"issues": "Renamed files were missed.", "commits": "Imports are cached.", "docs": "Two new pages."}
    for name in found:
        story.start(f"research/{name}")
        story.ask_model(f"research/{name}", f"Sum up the {name}")
    for name, text in found.items():
        story.reply(f"research/{name}", text, after=3.1)
        story.end(f"research/{name}", output=text, stored_as=[f"{name}_output"])
    story.end("research", output="\n---\n".join(found.values()), variables={"parallel_outputs": list(found.values())})


def _review(story, notes, answered):
    story.reply("draft/writer", notes, after=8.4, reasoning="Lead with the speed-up.")
    story.end("draft/writer", output=notes)
    story.ask_model("draft", "Give the final notes", turn=2)
    story.reply("draft", notes, turn=2, after=3)
    pause_id = story.pause("draft", message="Good enough?", content=notes, on_reject="retry")
    if not answered:
        story.stop("waiting")
        return
    story.at += 4
    story.send(ev.Answered(id=pause_id, action="approve"))
    story.end("draft", output=notes, stored_as=["draft_output"])
    story.start("judge")
    story.ask_model("judge", f"Score: {notes}")
    story.reply("judge", '{"score": 91}', after=1.4)
    story.end("judge", output={"score": 91, "strengths": ["clear", "short"]}, stored_as=["verdict"])
    story.start("gate")
    why = "{{verdict.score}} > {{threshold}} is true"
    story.note("gate", "condition", why, holds=True, operands={"verdict.score": 91, "threshold": 80}, taken=["then"])
    story.start("gate/then")
    story.start("gate/then/publish")
    for address in ("gate/then/publish", "gate/then", "gate"):
        story.end(address, output=notes, after=0.1)
    story.stop("completed", output=notes)


def make_app(store, run_id=None, **arguments):
    """For `snap_compare`."""
    return FlowdeckApp(Client(store), **{"folder": Path.cwd(), "run_id": run_id} | arguments)


@asynccontextmanager
async def console(store, run_id=None, *, size=LARGE, **arguments):
    """The running console's pilot."""
    async with make_app(store, run_id, **arguments).run_test(size=size, notifications=True) as pilot:
        await until_drawn(pilot)
        yield pilot


def panel(pilot, name):
    """What the widget with that id shows now."""
    return text_of(pilot.app.screen.query_one(f"#{name}"))


def row(pilot, name, text):
    """The first line of that widget which holds the text, with single spaces."""
    lines = (" ".join(line.strip("│ ").split()) for line in panel(pilot, name).splitlines())
    return next((line for line in lines if text in line), "")


async def click_on(pilot, text, times=1):
    """Clicks where the text first is on screen."""
    y, line = next((y, line) for y, line in enumerate(text_of(pilot.app).splitlines()) if text in line)
    await pilot.click(offset=(cell_len(line.partition(text)[0]), y), times=times)
    await pilot.pause()


def text_of(widget):
    """What a widget, or an app's whole screen, shows now."""
    if isinstance(widget, FlowdeckApp):
        return "\n".join(strip.text for strip in widget.screen._compositor.render_strips())
    return "\n".join(strip.text for strip in widget.render_lines(widget.outer_size.region))


async def until(pilot, expected, seconds=60):
    """Waits for a condition, or for a text to be on screen."""
    holds = expected if callable(expected) else lambda: expected in text_of(pilot.app)
    give_up = time.monotonic() + seconds
    while not holds():
        assert time.monotonic() < give_up, f"Never saw {expected!r}:\n{text_of(pilot.app)}"
        await pilot.pause(0.03)


async def until_drawn(pilot):
    """The inspector fills in just after the first frame."""
    await pilot.pause()
    await until(pilot, lambda: all(shown.blocks for shown in pilot.app.screen.query("Inspector")))
