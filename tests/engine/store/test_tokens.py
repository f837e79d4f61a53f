import time

from flowdeck.engine.api.client import Client
from flowdeck.engine.api.tokens import SESSION_SECONDS


def test_a_session_ends_with_its_token_or_its_time(connect, monkeypatch):
    here, there = Client(connect()).tokens, Client(connect()).tokens
    name = "Zoë O'Neil 100%?"
    token, other = here.issue(name), here.issue("grace")
    session, other_session = here.start_session(token), here.start_session(other)
    assert (there.holder(token), there.session_holder(session)) == (name, name)
    assert (there.holder(session), there.session_holder(token)) == (None, None)

    here.revoke(name)
    here.issue(name)
    assert (there.holder(token), there.session_holder(session)) == (None, None)
    assert there.session_holder(there.start_session(token)) is None

    assert there.session_holder(other_session) == "grace"
    later = time.time() + SESSION_SECONDS + 1
    monkeypatch.setattr(time, "time", lambda: later)
    assert (there.session_holder(other_session), there.holder(other)) == (None, "grace")
