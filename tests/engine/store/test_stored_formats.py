"""What a release stored must open and resume in every later version. Never rewrite a fixture to make these pass."""

import shutil

import pytest

from flowdeck.engine import list_reviews, list_runs, load_flow, rerun
from flowdeck.engine.store.base import home
from tests.support import released
from tests.support.scripted import view_of
from tests.support.yaml_flows import approved

FORMAT_1 = released.FIXTURES / "format-1"


@pytest.fixture(params=["as released", "reworded"])
def wording(request, monkeypatch):
    if request.param == "reworded":
        released.reword_every_prompt(monkeypatch)


@pytest.fixture
def stored(model_server):
    shutil.copy(FORMAT_1 / "flowdeck.db", home())
    return list_runs()


def test_its_runs_open_whole(stored):
    waiting, completed = stored
    [review] = view_of(completed).nodes["draft"].pauses

    assert (completed.status, completed.output, completed.usage.calls) == ("completed", "Written.", 14)
    assert completed.variables["verdict_output"] == {"score": 90}
    assert (review.answer.edit, review.answer.by) == ("Edited notes.", "user")
    assert (waiting.status, list_reviews()) == ("waiting", waiting.reviews)


def test_its_waiting_run_resumes_with_no_call_repeated(stored, model_server, wording):
    result = approved(stored[0])

    assert (result.status, result.output) == ("completed", "Publish The notes.")
    assert (len(model_server.requests), result.variables["audience"]) == (1, "operators")


def test_its_flow_still_loads_and_a_rerun_reuses_every_call(stored, model_server):
    result = rerun(stored[1].id, flow=load_flow(FORMAT_1 / "flow.yaml"))

    assert (result.status, result.output, model_server.requests) == ("completed", "Written.", [])


@pytest.mark.parametrize("fixture", released.WIDE_FIXTURES, ids=lambda folder: folder.name)
def test_the_wide_fixture_opens_whole(fixture):
    released.install_wide_sqlite(fixture)

    released.assert_wide_runs_are_whole()


@pytest.mark.parametrize("status", released.LEFT_TO_DO)
@pytest.mark.parametrize("fixture", released.WIDE_FIXTURES, ids=lambda folder: folder.name)
def test_each_unfinished_run_of_the_wide_fixture_finishes(fixture, status, model_server, wording):
    released.install_wide_sqlite(fixture)

    released.assert_wide_run_finishes(status, model_server)
