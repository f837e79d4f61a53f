"""A person answers in a real browser. `make test-browser` runs these."""

import json
import re
import subprocess
import threading
from contextlib import contextmanager
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from flowdeck.engine.api.client import Client
from tests.support.chromium import LAPTOP, PHONE, running_chromium, sign_in
from tests.support.model_server import call
from tests.support.servers import free_port, wait_until
from tests.support.web import issue, serve_process
from tests.support.workers import FLOWDECK
from tests.support.yaml_flows import write

pytestmark = [pytest.mark.browser, pytest.mark.timeout(300)]

DRAFT = f"\nNotes on 2.1\r\n<img src=//a.example/i onerror=alert(1)> ![i](//a.example/i)\r\n{'long' * 100}\r\n"


@pytest.fixture(scope="module")
def chromium():
    with running_chromium() as browser:
        yield browser


@pytest.fixture(params=[PHONE, LAPTOP], ids=["phone", "laptop"])
def page(request, chromium):
    """A page that must load from one host only, break no rule of its policy, and never need scrolling sideways."""
    hosts, logged = set(), []
    with chromium.new_context(**request.param) as context:
        context.set_default_timeout(120_000)
        context.on("request", lambda sent: hosts.add(sent.url.split("/")[2]))
        context.on("console", lambda message: logged.append(message.text))
        yield context.new_page()
    assert (len(hosts), [text for text in logged if "Content Security Policy" in text]) == (1, [])


@contextmanager
def other_site(page_source):
    """Serves the page on a port of its own, and gives its address."""
    write("index.html", page_source)
    with ThreadingHTTPServer(("127.0.0.1", 0), SimpleHTTPRequestHandler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def flowdeck(*words, code=0):
    done = subprocess.run([FLOWDECK, *words], capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert done.returncode == code, done.stderr
    return done.stdout


def start(flow):
    return json.loads(flowdeck("run", str(write("flow.yaml", flow)), "--json", code=3))


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]


def test_a_notice_leads_to_a_review_that_is_edited_and_approved(page, model_server, receiver, monkeypatch):
    model_server.script(DRAFT)
    port, token = free_port(), flowdeck("token", "ada").strip()
    monkeypatch.setenv("FLOWDECK_URL", f"http://127.0.0.1:{port}")
    with serve_process(port):
        run = start(f"""
            notify: ["json://{receiver.place}"]
            agents: {{writer: {{instructions: Write.}}}}
            steps:
              - {{name: draft, agent: writer, action: Write the notes., review: {{approvers: [ada]}}}}
              - {{name: publish, set: {{previous_output: "{{{{draft_output}}}}"}}}}
        """)
        assert run["warnings"] == []
        [notice] = wait_until(lambda: receiver.notices)

        page.goto(re.search(r"http://\S+/reviews/\w+", notice["message"])[0])
        assert "Notes on" not in page.content()
        sign_in(page, token)
        assert "<img src=" in page.locator(".reading").inner_text() and fits(page)
        page.get_by_text("Edit", exact=True).click()
        page.get_by_label("Output").press("ControlOrMeta+End")
        page.keyboard.type("Checked.\nTwice.")
        page.get_by_role("button", name="Approve").click()
        page.get_by_text("✓ Completed").wait_for()
        assert fits(page)

    line_end = "\r\n" if "\r\n" in run["reviews"][0]["content"] else "\n"
    edited = f"{run['reviews'][0]['content']}Checked.{line_end}Twice."
    assert json.loads(flowdeck("show", run["id"], "--json"))["output"] == edited
    assert re.search(r"\*\*.*pproved.*\*\* by ada", flowdeck("export", run["id"]))


def test_each_kind_of_pause_is_answered_from_the_inbox(page, model_server):
    Path("a.txt").write_text("old\n")
    model_server.script(call("write_file", path="a.txt", content="new\n"), "Written.")
    run = start(f"""
        agents: {{coder: {{instructions: Work., tools: [write_file]}}}}
        steps:
          - {{name: untouched, set: {{previous_output: {json.dumps(DRAFT)}}}, review: true}}
          - {{ask: {{fields: {{days: {{type: integer}}, urgent: {{type: boolean, default: false}}}}}}}}
          - {{name: change, agent: coder, action: Change it.}}
          - {{name: send, shell: [touch, sent], confirm: {{on_reject: skip}}}}
    """)

    def open_next(title):
        page.locator(".row", has_text=title).click()
        page.locator("h1").wait_for()
        assert fits(page)

    with serve_process() as url:
        page.goto(url)
        sign_in(page, issue("ada"))
        open_next("untouched")
        page.get_by_role("button", name="Approve").click()
        open_next("Question")
        page.get_by_label("days").fill("3")
        page.get_by_label("urgent").select_option("true")
        page.get_by_role("button", name="Send").click()
        open_next("a.txt")
        assert page.locator(".added").inner_text() == "+new"
        page.get_by_role("button", name="Allow").click()
        open_next("touch sent")
        page.get_by_text("Refuse…").click()
        page.get_by_label("Note").fill("Not today.")
        page.get_by_role("button", name="Refuse", exact=True).click()
        page.get_by_text("✓ Completed").wait_for()

    with Client() as client:
        answers = [pause.answer for pause in client.history.view(run["id"]).pauses.values()]
    assert ("edited" not in flowdeck("show", run["id"]), answers[1].values) == (True, {"days": 3, "urgent": True})
    assert (Path("a.txt").read_text(), Path("sent").exists(), answers[3].note) == ("new\n", False, "Not today.")


def test_a_page_on_another_port_cannot_answer_with_the_cookie(chromium):
    [review] = start("steps: [{set: {previous_output: Draft}, review: true}]")["reviews"]

    with serve_process() as url, chromium.new_context() as context:
        form = f'<form method=post action="{url}/reviews/{review["id"]}"><button name=action value=approve>Go'
        page = context.new_page()
        page.goto(url)
        sign_in(page, issue("ada"))
        with other_site(form) as elsewhere:
            page.goto(elsewhere)
            page.get_by_role("button").click()
            page.get_by_text("came from another site").wait_for()

    assert json.loads(flowdeck("reviews", "--json")) == [review]
