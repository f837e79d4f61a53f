from flowdeck.engine.journal import events as ev
from tests.engine.store.test_store_contract import RUN, created, pause


def test_answers_sent_together_each_say_whether_their_pause_was_open(project):
    store = project.store
    store.create(RUN, created())
    lease = store.lease(RUN)
    lease.append([pause(name) for name in ("aa", "bb", "cc")])
    lease.release()
    store.send(RUN, ev.Answered(id="bb", action="approve"))
    answers = [ev.Answered(id=name, action="reject", note=name * 5000, drop=True) for name in ("cc", "bb", "aa")]

    assert store.send_all([(RUN, answer) for answer in answers]) == [True, False, True]
    assert [command.note[:2] for _, command in store.read_commands(RUN, 0)] == ["", "cc", "aa"]
