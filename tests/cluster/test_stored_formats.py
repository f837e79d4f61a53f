"""What a release stored in PostgreSQL must open and resume in every later version."""

import pytest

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
