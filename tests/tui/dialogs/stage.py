"""A console with nothing behind the screen under test, and one pause of each kind."""

import inspect
from contextlib import asynccontextmanager
from pathlib import Path

from flowdeck.engine.api.client import Client
from flowdeck.engine.base.fields import FormField
from flowdeck.engine.store.reading import load_view
from flowdeck.tui.app import FlowdeckApp
from tests.support.runs import LARGE, NOTES, NOW, Story, plan

RUN = "7f3a9c21d4"
GREETING = """
name: Greeting
description: Writes a greeting card.
input: the launch
inputs:
  who: {description: Who gets it}
  tone: {choices: [warm, formal], default: warm}
  times: {default: 1, description: How often to say it}
agents:
  greeter: {instructions: Be kind.}
steps:
  - {name: greet, agent: greeter, action: "Greet {{who}} on {{input}}, {{tone}}, {{times}} times", review: true}
"""
RECOVERIES = {"choices": ["retry", "skip", "abort"], "on_reject": "abort"}
PAUSES = {
    "review": {
        "address": "draft",
        "message": "Good enough?",
        "content": NOTES,
        "earlier_content": NOTES.replace("twice as fast", "faster"),
        "on_reject": "retry",
    },
    "tool": {
        "address": "draft/send_mail",
        "kind": "confirm",
        "message": "Allow send_mail?",
        "content": {"to": "team@example.com", "copies": 1},
        "fields": {
            "to": FormField(default="team@example.com", description="Who gets it"),
            "copies": FormField(type="integer", default=1),
        },
        "schema": {"type": "object", "properties": {"copies": {"type": "integer", "maximum": 5}}},
        "on_reject": "refuse",
        "deadline": NOW + 95,
    },
    "command": {"address": "publish", "kind": "confirm", "content": "rm -- *.tmp *.bak # __all__", "on_reject": "skip"},
    "ask": {
        "address": "details",
        "kind": "ask",
        "message": "Who is it for?",
        "fields": {
            "name": FormField(required=True, description="名前"),
            "seats": FormField(type="integer", default=2),
            "urgent": FormField(type="boolean", required=True),
        },
    },
    "choose": {"address": "where", "kind": "choose", "content": "It came broken.", "choices": ["refund", "repair"]},
    "error": {"address": "draft", "kind": "error", "content": "HTTP 503 [/]", "editable": True, **RECOVERIES},
    "in_flight": {"address": "publish", "kind": "in_flight", "content": {"command": "./publish"}, **RECOVERIES},
}


class Stage(FlowdeckApp):
    """Notes which runs it was asked to wake, since a stored story has no flow to run."""

    CSS_PATH = Path(inspect.getfile(FlowdeckApp)).with_name("app.tcss")

    def __init__(self, store, first_screen):
        super().__init__(Client(store), folder=Path.cwd())
        self.first_screen, self.woken, self.results = first_screen, [], []

    def open_home(self):
        self.push_screen(self.first_screen, self.results.append)

    def wake(self, run_id):
        self.woken.append(run_id)


@asynccontextmanager
async def staged(store, screen, size=LARGE):
    async with Stage(store, screen).run_test(size=size, notifications=True) as pilot:
        await pilot.pause()
        yield pilot


def waiting_story(store, run_id=RUN):
    ways = (plan("refund", "branch", "", plan("pay back")), plan("repair", "branch", "", plan("book"), plan("mend")))
    steps = (plan("details", "ask"), plan("draft"), plan("where", "route", "", *ways), plan("publish", "shell"))
    return Story(store, run_id, "Release notes", *steps)


def open_pause(story, name, **changes):
    return story.pause(**PAUSES[name] | changes)


def answer_to(store, pause_id, run_id=RUN):
    return load_view(store, run_id).pauses[pause_id].answer
