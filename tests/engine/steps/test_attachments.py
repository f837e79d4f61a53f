import io
import shutil
from pathlib import Path

import pytest
from PIL import Image

from flowdeck.engine import Agent, UsageError, load_flow, rerun
from tests.support.documents import binaries_in, image_bytes, pdf_bytes
from tests.support.model_server import KEY, Refusal, call, delegate
from tests.support.sdk_types import problems_with
from tests.support.yaml_flows import approved, run_yaml, write

PNG = image_bytes()
MODELS = ["openai/gpt-4o-mini", "openai/responses/gpt-4o-mini", "anthropic/claude-sonnet-4-5", "ollama/llava"]
DESCRIBE = "steps: [{action: Describe, attach: a.png}]"


@pytest.fixture(autouse=True)
def picture(model_server, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    Path("a.png").write_bytes(PNG)


@pytest.mark.parametrize("model", MODELS)
def test_each_protocol_carries_files_and_a_tools_images(model, model_server):
    chart = image_bytes(colour="blue")

    def draw():
        return ["A chart", chart]

    write("note.txt", "Pay by Friday.")
    model_server.script(lambda request: "Done." if request.tool_results else call("draw"))
    agent = Agent(llm={"model": model, "base_url": model_server.url}, tools=[draw])
    assert agent.run("Look", attach=["a.png", Path("note.txt")]).output == "Done."
    first, second = (request for request in model_server.requests if request.messages)
    assert binaries_in(first.body) == [PNG]
    assert "Pay by Friday." in str(first.body)
    assert binaries_in(second.body) == [PNG, chart]
    assert problems_with(first) == problems_with(second) == []


def test_a_resume_sends_the_same_bytes_and_a_rerun_notices_a_change(model_server):
    model_server.script(call("run_command", command="true"), "Done.")
    waiting = run_yaml("steps: [{agent: {tools: [run_command]}, action: Look, attach: a.png}]")
    Path("a.png").write_bytes(other := image_bytes(colour="green"))
    done = approved(waiting)
    assert [binaries_in(request.body) for request in model_server.requests] == [[PNG], [PNG]]
    again = rerun(done.id)
    assert binaries_in(model_server.requests[2].body) == [other]
    rerun(again.id)
    assert len(model_server.requests) == 3


@pytest.mark.parametrize(("share", "seen"), [("true", [PNG]), ("false", [])])
def test_members_get_what_the_team_was_given(share, seen, model_server):
    model_server.script(delegate(eye="Look"), "Red.", "Done.")
    run_yaml(f"""
        agents: {{eye: {{instructions: You see}}}}
        steps: [{{team: {{members: [eye], share_attachments: {share}}}, action: Go, attach: a.png}}]
    """)
    assert [binaries_in(request.body) for request in model_server.requests] == [[PNG], seen, [PNG]]


def test_a_run_gives_its_files_to_each_step_that_does_not_refuse_them(model_server):
    model_server.script("Done.")
    load_flow(write("flow.yaml", "steps: [{action: A}, {action: B, attach: []}, {action: C}]")).run(attach="a.png")
    assert [binaries_in(request.body) for request in model_server.requests] == [[PNG], [], [PNG]]
    with pytest.raises(UsageError, match="no agent or team step"):
        load_flow(write("flow.yaml", "steps: [{shell: date}]")).run(attach="a.png")


def test_a_scanned_page_goes_as_an_image_and_a_large_image_is_scaled(model_server):
    Path("scan.pdf").write_bytes(pdf_bytes("scan", "blank"))
    Path("wide.gif").write_bytes(image_bytes((4000, 20), "GIF"))
    model_server.script("Done.")
    result = run_yaml("steps: [{action: Read, attach: [scan.pdf, wide.gif]}]")
    page, wide = (Image.open(io.BytesIO(data)) for data in binaries_in(model_server.requests[0].body))
    assert page.height in range(1990, 2001)
    assert (wide.format, wide.size) == ("PNG", (2000, 10))
    assert "scan.pdf shows nothing on page 2" in result.warnings[0]


def test_a_model_without_vision_fails_by_name(model_server):
    assert "cannot be shown 'a.png'" in run_yaml(f"llm: openai/gpt-3.5-turbo\n{DESCRIBE}").error
    assert not model_server.requests
    model_server.script(Refusal(500, "image input is not supported"))
    assert "cannot be shown 'a.png'" in run_yaml(f"llm: openai/my-own\n{DESCRIBE}").error
    assert len(model_server.requests) == 1


def test_a_model_without_vision_is_told_of_a_tools_image(model_server):
    def shoot():
        return Image.new("RGB", (9, 9))

    model_server.script(call("shoot"), "Done.")
    result = Agent(llm="openai/gpt-3.5-turbo", tools=[shoot]).run("Go")
    assert "Left out" in model_server.requests[1].tool_results[0]
    assert "was not shown 'the image from shoot'" in result.warnings[0]


def test_a_rehearsal_reads_the_file_and_calls_nothing(model_server):
    flow = load_flow(write("flow.yaml", DESCRIBE))
    assert flow.run(rehearse=True).status == "completed"
    shutil.move("a.png", "b.png")
    assert "a.png cannot be attached" in flow.run(rehearse=True).error
    assert not model_server.requests
