from contextlib import ExitStack, closing

import pytest

from flowdeck.engine.store.base import open_store


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.cluster)])
def connect(request):
    """Opens one more connection to the same, new store."""
    if request.param == "postgres":
        request.getfixturevalue("database")
    with ExitStack() as opened:
        yield lambda: opened.enter_context(closing(open_store()))
