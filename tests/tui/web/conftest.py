import pytest

from flowdeck.engine.store.reading import load_view
from tests.support.runs import Story, plan
from tests.support.web import served

RUN = "7f3a9c21d4"


@pytest.fixture
async def site():
    async with served() as running:
        yield running


class Waiting:
    """A stored run with one open pause. Its folder is missing, so an answer starts no process."""

    def __init__(self, store, kind="review", *, run_id=RUN, **fields):
        self.store, self.run = store, run_id
        story = Story(store, run_id, "Notes", plan("draft"), plan("publish"))
        story.start("draft")
        self.id = story.pause("draft", kind, **{"content": "The notes."} | fields)
        story.stop("waiting")

    @property
    def answer(self):
        return load_view(self.store, self.run).pauses[self.id].answer


@pytest.fixture
def waiting(store):
    return lambda *kind, **fields: Waiting(store, *kind, **fields)
