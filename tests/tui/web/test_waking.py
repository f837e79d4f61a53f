import asyncio

from flowdeck.engine.api.client import Client
from flowdeck.engine.journal import events as ev
from flowdeck.tui.web.backend import Backend
from flowdeck.tui.web.waking import Waker
from tests.support.runs import Story, plan


async def test_an_answer_just_after_a_runner_has_come_and_gone_gets_its_own(store, frozen, monkeypatch):
    story = Story(store, "aa00000001", "Notes", plan("a"), plan("b"), ago=0)
    first, second = story.pause("a"), story.pause("b")
    story.stop("waiting")
    backend, wakes = Backend(Client(store), Client(store)), []
    waker = Waker(backend, print)

    async def quick_runner(run_id):
        wakes.append(run_id)
        lease = store.lease(run_id)
        lease.append([ev.RunStopped(status="waiting", commands_seen=len(wakes), at=story.at + len(wakes))])
        lease.release()
        if len(wakes) == 1:
            story.send(ev.Answered(id=second, action="approve"))
            await waker.wake(run_id)

    monkeypatch.setattr(backend, "wake", quick_runner)
    story.send(ev.Answered(id=first, action="approve"))
    await waker.wake(story.id)
    await asyncio.wait_for(waker.finish(), 60)

    assert len(wakes) == 2
