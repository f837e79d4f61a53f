import fcntl
import threading
from contextlib import closing

from flowdeck.engine.store.base import home, open_store
from tests.engine.store.test_store_contract import RUN, created


def test_a_runner_does_not_take_a_slow_onlooker_for_another_runner():
    with closing(open_store()) as store:
        store.create(RUN, created())
        onlooker = (home() / "locks" / RUN).open("w")
        fcntl.flock(onlooker, fcntl.LOCK_SH)
        threading.Timer(0.2, onlooker.close).start()

        lease = store.lease(RUN)

        assert lease is not None and store.lease(RUN) is None
        lease.release()
