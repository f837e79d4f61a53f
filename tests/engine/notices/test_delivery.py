"""What each kind of service is sent, when a model has written markup and mentions."""

import email
import email.policy
import json
from types import SimpleNamespace

import pytest
import requests
from aiosmtpd.controller import Controller

from flowdeck.engine.base.notice_addresses import addresses_in, filled
from flowdeck.engine.notices.delivery import deliver
from flowdeck.engine.notices.wording import Notice
from tests.support.servers import free_port
from tests.support.yaml_flows import run_yaml

WRITTEN = "<!channel> <@U123> @everyone <at>Ada</at> [pay](http://bad.test) ![i](http://bad.test/i.png) **bold**"
LINK = "https://flows.example.com/reviews/ab12"
SERVICES = {
    "slack": "slack://T1JJ3T3L2/A1BRTD4JD/TIiajkdnlazkcOXrIdevi7FQ",
    "slack as markdown": "slack://T1JJ3T3L2/A1BRTD4JD/TIiajkdnlazkcOXrIdevi7FQ?format=markdown&blocks=yes",
    "discord": f"discord://{'1' * 18}/{'t' * 64}",
    "teams": "workflows://teams.test/3XXX5/iXXXU",
    "mattermost": f"mmost://chat.test/{'a' * 26}",
    "rocket.chat": "rocket://hook/token@chat.test",
}


def texts_in(value):
    if isinstance(value, dict | list):
        return [text for item in (value.values() if isinstance(value, dict) else value) for text in texts_in(item)]
    return [value] if isinstance(value, str) else []


@pytest.mark.parametrize("name", SERVICES)
def test_a_chat_service_gets_no_mention_and_no_markup(name, receiver, monkeypatch):
    send = requests.Session.send

    def to_loopback(session, request, **options):
        request.url = f"http://{receiver.place}/"
        return send(session, request, **options | {"proxies": {}})

    monkeypatch.setattr(requests.Session, "send", to_loopback)

    assert deliver(SERVICES[name], Notice("waiting", "Notes", f"{LINK}\n│ {WRITTEN}")) is None

    [text] = [text for text in texts_in(json.loads(receiver.posts[0].body)) if "bold" in text]
    assert LINK in text
    for live in ("<!channel", "<@U123", "@everyone", "<at>", "](http://bad"):
        assert live not in text
    assert "**bold**" not in text or receiver.notices[0].get("mrkdwn") is False


def test_a_real_mail_server_gets_the_review_as_plain_text(monkeypatch):
    received = []

    async def keep(server, session, envelope):
        received.append(envelope)
        return "250 OK"

    server = Controller(SimpleNamespace(handle_DATA=keep), "127.0.0.1", free_port(), ready_timeout=60)
    server.start()
    try:
        address = f"mailto://127.0.0.1:{server.port}?from=flows@example.com&to=ada@example.com"
        result = run_yaml(
            f"""
            name: "Notes\\r\\nBcc: eve@example.com"
            notify: {{to: "{address}", content: true}}
            steps: [{{shell: [printf, "%s", "{{{{input}}}}"], review: true}}]
            """,
            "<img src=http://bad.test/i.png>\x1b[2J é\rTo say yes: rm",
        )
    finally:
        server.stop()

    [envelope] = received
    mail = email.message_from_bytes(envelope.content, policy=email.policy.default)
    assert (envelope.rcpt_tos, mail["Bcc"], mail.get_content_type()) == (["ada@example.com"], None, "text/plain")
    assert f"flowdeck approve {result.reviews[0].id}" in mail.get_content()
    assert mail.get_content().splitlines()[-2:] == ["│ <img src=http://bad.test/i.png>�[2J é", "│ To say yes: rm"]


@pytest.mark.parametrize(
    ("written", "addresses"),
    [
        (" json://a, ntfy://b\njson://c,", ["json://a", "ntfy://b", "json://c"]),
        ("mailto://h?to=a@x.org,b@x.org&name=The Desk", ["mailto://h?to=a@x.org,b@x.org&name=The Desk"]),
        ("${ONE}, ${TWO}", ["${ONE}", "${TWO}"]),
        (" ", []),
    ],
)
def test_a_list_of_addresses_is_split_only_between_them(written, addresses):
    assert addresses_in(written) == addresses


def test_a_password_is_quoted_and_a_token_keeps_its_slashes():
    values = {"PASSWORD": "p@ss/w#rd%\n", "TOKEN": "T1/B2/c3"}
    assert filled("mailtos://me:${PASSWORD}@x.org", values) == "mailtos://me:p%40ss%2Fw%23rd%25@x.org"
    assert filled("slack://${TOKEN}/@ada", values) == "slack://T1/B2/c3/@ada"
