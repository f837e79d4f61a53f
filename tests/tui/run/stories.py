"""Stored runs that show what `release_notes` does not."""

from flowdeck.engine.base.fields import FormField
from flowdeck.engine.journal import events as ev
from tests.support.runs import MODEL, NOW, USER, Story, plan

CUSTOMERS = ["Ada", "李小龍", "Zoë 🚀", "Björk", "さくら", "Noor", "Kim", "Ravi"]


def batch(store, run_id="b47c4e0a19", total=200):
    """A wide loop under way: items done, failed, waiting for a person, held up by a rate limit, and streaming."""
    loop = plan(
        "tickets", "loop", "tickets.csv", plan("classify", "agent", "sorter"), plan("answer", "agent", "helper")
    )
    story = Story(store, run_id, "Ticket batch", loop, plan("report", "agent", "writer"), budget={"calls": 500}, ago=16)
    story.start("tickets")
    story.note("tickets", "size", total=total, width=4)
    for number, name in enumerate(CUSTOMERS, 1):
        item = f"tickets/{number}"
        story.start(item, kind="item", plan="tickets", detail={"item": {"name": name}, "loop_index": number - 1})
        story.agent(f"{item}/classify", f"Sort the ticket of {name}", "billing", after=0.6)
        story.start(f"{item}/answer")
        story.ask_model(f"{item}/answer", f"Answer {name}")
        if number in (1, 2, 4):
            story.reply(f"{item}/answer", text := f"Dear {name}, you have been refunded.", after=2.5)
            story.end(f"{item}/answer", output=text, stored_as=["answer_output"])
            story.end(item, output=text)
    error = f"tickets/3/answer: {MODEL}: the reply was empty (tried 3 times)"
    story.reply("tickets/3/answer", "", error=f"{MODEL}: the reply was empty", result=None, after=0)
    story.end("tickets/3/answer", "failed", error=error)
    story.end("tickets/3", "failed", error=error)
    story.reply("tickets/5/answer", "We can refund half.", after=0)
    story.pause("tickets/5/answer", message="Send this?", content="We can refund half.")
    story.reply("tickets/6/answer", "", error=f"{MODEL}: rate limited (429)", result=None, usage=None, after=0)
    story.note("tickets/6/answer", "wait", "waiting 8.0 s for the rate limit", until=NOW + 5)
    for number in (7, 8):
        story.add(
            ev.Streamed(address=f"tickets/{number}/answer", text="Thank you for writing. We have found the charge")
        )
    return story


def board(store, run_id="5d0e8b7c33"):
    """A team in `tasks` mode, with a team among its members and a tool call, after a task graph's decision."""
    graph = plan("vet", "tasks", "workflow", plan("screen", "agent", "judge"), plan("decline", "agent", "writer"))
    story = Story(store, run_id, "Research", graph, plan("study", "team", "lab"), ago=20)
    story.start("vet")
    story.agent("vet/screen", "Is it in scope?", "approved")
    story.note("vet/screen", "next", "decided 'approved' → exit", targets=["exit"])
    story.end("vet")
    story.start("study")
    tasks = [
        {"id": "a", "title": "Find sources", "assignee": "library", "status": "in_progress", "depends_on": []},
        {"id": "b", "title": "Write it up", "assignee": "writer", "status": "blocked", "depends_on": ["a"]},
    ]
    story.note("study", "board", tasks=tasks, version=1)
    story.delegate("study/library", "Find sources", team="lab")
    story.delegate("study/library/reader", "Read notes.md", team="library")
    tool, request = "study/library/reader/read_file", {"tool": "read_file", "arguments": {"path": "notes.md"}}
    story.start(tool, kind="tool", detail=request)
    call = {"address": tool, "name": "call", "kind": "tool", "fingerprint": ""}
    story.add(
        ev.EffectStarted(**call, request=request), ev.EffectEnded(**call, result="Tides follow the moon."), after=2
    )
    story.end(tool)
    return story


def rerun(store, run_id="c90d1f6e72"):
    """A rerun that reused its first step, held at a breakpoint in the second round of a repeat."""
    steps = plan("outline", "agent", "planner"), plan("polish", "repeat", "DONE", plan("write", "agent", "writer"))
    options = ev.Options(rerun_of="7f3a9c21d4")
    story = Story(store, run_id, "Essay", *steps, options=options, variables={"tone": "plain", "words": 300})
    story.agent("outline", "Outline it", "1. Tides\n2. The moon", reused_from="outline/call-1", after=0)
    story.start("polish")
    story.note("polish", "size", most=5)
    story.start("polish/1", kind="round", plan="polish")
    story.agent("polish/1/write", "Write it", "A first try.", after=4, priced=False)
    story.end("polish/1", output="A first try.")
    story.note("polish/1", "until", "'DONE' is not in the output", holds=False)
    story.start("polish/2", kind="round", plan="polish")
    story.send(ev.BreakpointSet(plan="polish/write"))
    story.add(ev.Held(address="polish/2/write"))
    story.stop("paused")
    return story


def use_tool(story, address, tool, arguments, result, *, error=None, after=0.1):
    request = {"tool": tool, "arguments": arguments}
    call = {"address": address, "name": "call", "kind": "tool", "fingerprint": ""}
    story.at += 0.1
    story.start(address, kind="tool", detail=request)
    story.add(ev.EffectStarted(**call, request=request))
    story.add(ev.EffectEnded(**call, result=result, error=error), after=after)
    story.end(address, "failed" if error else "done", error=error and f"{address}: {error}", handled=bool(error))


def _turn(story, address, turn, text="", **reply):
    request = {"model": MODEL, "offset": 0, "window": 8000, "messages": [{"role": "user", "content": "Mend add()"}]}
    story.add(ev.EffectStarted(address=address, name=f"call-{turn}", kind="model", fingerprint="", request=request))
    if text is not None:
        story.reply(address, text, turn=turn, **reply)


def coding(store, run_id="c0de5a7e10"):
    """An agent that has read, failed, been corrected and compacted, and now writes a long call. A message waits."""
    story = Story(store, run_id, "Fix a bug", plan("fix", "agent", "coder"), ago=20)
    story.start("fix")
    _turn(story, "fix", 1, "I will look at the code first.", reasoning="The test names add(), so start there.")
    use_tool(story, "fix/read_file", "read_file", {"path": "src/app.py"}, "def add(a, b):\n    return a - b\n")
    use_tool(story, "fix/run_command", "run_command", {"command": "pytest -q"}, None, error="1 failed", after=2)
    story.send(ev.MessageSent(id="m1", address="fix", text="Leave the tests alone."))
    said = ev.MessageDelivered(id="m1", address="fix", turn=2, text="Leave the tests alone.", by=USER, after="")
    story.add(said, after=1)
    sizes = {"window": 8000, "tokens_before": 7100, "tokens_after": 900}
    story.add(ev.Compacted(address="fix", turn=2, after="", stubbed_to=4, **sizes), after=1)
    _turn(story, "fix", 2, "Understood.")
    edit = {"path": "src/app.py", "old_text": "    return a - b", "new_text": "    total = a + b\n    return total"}
    use_tool(story, "fix/edit_file", "edit_file", edit, "Edited src/app.py")
    _turn(story, "fix", 3, None)
    story.add(ev.Streamed(address="fix", activity=ev.Activity(kind="calling", tool="write_file", size=5200)))
    story.send(ev.MessageSent(id="m2", address="fix", text="And add a docstring."))
    return story


def chat(store):
    """Two exchanges with a team, in the second of which a member asks a question."""

    def exchange(run_id, text, ago, follows=""):
        talk = ev.Talk(text=text, by=USER, step="desk", run=follows, address=follows and "desk")
        options = ev.Options(talk=talk, follows=follows)
        story = Story(store, run_id, "News desk", plan("desk", "team", "desk"), options=options, ago=ago)
        story.start("desk")
        story.add(ev.MessageDelivered(id="opening", address="desk", turn=1, text=text, by=USER, after=""))
        return story

    first = exchange("c4a7000001", "What changed in 2.1?", 90)
    _turn(first, "desk", 1)
    first.delegate("desk/checker", "List the changes in the log")
    first.reply("desk/checker", "Imports are cached.")
    first.end("desk/checker", output="Imports are cached.")
    _turn(first, "desk", 2, answer := "Imports are now **twice as fast**.")
    first.end("desk", output=answer)
    story = exchange("c4a7000002", "Write that up.", 20, first.stop("completed", output=answer))
    _turn(story, "desk", 1, "The writer will draft it.")
    story.delegate("desk/writer", "Draft a note on the faster imports")
    story.reply("desk/writer", "")
    question = {"question": "Who is it for?", "choices": ["Users", "Operators"]}
    story.start("desk/writer/ask_user", kind="tool", detail={"tool": "ask_user", "arguments": question})
    fields = {"answer": FormField(required=True, choices=question["choices"])}
    story.pause("desk/writer/ask_user", "ask", name="ask_user", message=question["question"], fields=fields)
    story.stop("waiting")
    return story
