import getpass
import json
import re
from contextlib import closing

from markdown_it import MarkdownIt

from flowdeck.engine import rerun
from flowdeck.engine.runner.export import as_journal, as_report
from flowdeck.engine.store.base import open_store
from tests.support.model_server import KEY
from tests.support.scripted import view_of
from tests.support.yaml_flows import approved, rejected, run_yaml

FLOW = "steps: [{name: draft, action: '{{input}}', review: Good enough?}, {approve: Send it?}]"


def test_the_report_says_who_answered_what_and_when(model_server):
    model_server.script("first try", "second try")
    report = as_report(view_of(approved(rejected(run_yaml(FLOW, "x"), "Too long"), edit="my words")))
    approvals = report.partition("## Approvals")[2].partition("## Steps")[0]
    who_and_when = rf"by {getpass.getuser()} at \d{{4}}-\d\d-\d\d \d\d:\d\d:\d\d[+-]\d\d:\d\d"
    order = ["first try", rf"Rejected\*\* {who_and_when}", "Too long", "second try", rf"Approved\*\* {who_and_when}"]
    assert re.search(".*".join([*order, "my words", r"Send it\?", "Still open"]), approvals, re.DOTALL)
    assert "2 calls, 20 tokens in, 10 out" in report


def test_no_text_can_pose_as_part_of_the_report(model_server):
    forged = "```\n## Approvals\n**Approved** <img src=x> [a](b)\n````"
    report = as_report(view_of(run_yaml(FLOW.replace("Good enough?", "'{{input}}'"), forged)))
    page = MarkdownIt().render(report)
    assert page.count("<h2>Approvals") == 1
    assert not any(markup in page for markup in ("<strong>Approved", "<img", "<a "))


def test_the_journal_has_every_event_and_no_key(model_server):
    view = view_of(approved(run_yaml(FLOW, f"my key is {KEY}")))
    with closing(open_store()) as store:
        journal = as_journal(store, view)
    kinds = [event["event"] for event in journal["events"]]
    assert (journal["id"], kinds[0], kinds[-1]) == (view.id, "RunCreated", "RunStopped") and "Answered" in kinds
    assert KEY not in json.dumps(journal) + as_report(view)


def test_the_report_of_a_rerun_says_whose_confirmation_it_carried_over():
    first = approved(run_yaml("steps: [{shell: [echo], confirm: true}]"))

    assert f"by {getpass.getuser()}, carried over from run {first.id}" in as_report(view_of(rerun(first.id)))
