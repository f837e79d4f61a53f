"""What a release stored in PostgreSQL must open and resume in every later version."""

from contextlib import chdir
from pathlib import Path

import pytest

from flowdeck.engine import list_runs, resume
from flowdeck.engine.api.client import Client
from tests.support import released

pytestmark = pytest.mark.cluster


@pytest.mark.parametrize("fixture", released.WIDE_FIXTURES, ids=lambda folder: folder.name)
def test_the_wide_fixture_opens_whole(fixture, postgres, database):
    released.install_wide_postgres(postgres, database, fixture)

    released.assert_wide_runs_are_whole()


@pytest.mark.parametrize("status", released.LEFT_TO_DO)
@pytest.mark.parametrize("fixture", released.WIDE_FIXTURES, ids=lambda folder: folder.name)
def test_each_unfinished_run_of_the_wide_fixture_finishes(fixture, status, postgres, database, model_server):
    released.install_wide_postgres(postgres, database, fixture)

    released.assert_wide_run_finishes(status, model_server)


@pytest.mark.parametrize("fixture", released.WIDE_FIXTURES, ids=lambda folder: folder.name)
def test_a_run_is_found_by_its_status_and_goes_on_in_a_moved_folder(fixture, postgres, database, model_server):
    Path("old").mkdir()
    with chdir("old"):
        released.install_wide_postgres(postgres, database, fixture)
    [waiting] = list_runs(1, status=["waiting", "completed"])

    with chdir(Path("old").rename("new")), Client() as client:
        assert resume(waiting.id, folder=".").status == "waiting"
        assert client.history.created(waiting.id).folder == str(Path.cwd())
        released.assert_wide_run_finishes("waiting", model_server)
