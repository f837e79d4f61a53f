from pathlib import Path

import pytest


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ([], "A chat needs a terminal"),
        (["--with", "nobody"], "has no agent, team or member 'nobody'"),
        (["--continue"], "There is no chat on flow.yaml yet"),
        (["--continue", "--with", "writer"], "takes no other option"),
    ],
)
def test_a_chat_that_cannot_open_says_why(flowdeck, arguments, expected):
    Path("flow.yaml").write_text("agents: {writer: {instructions: You write.}}\nsteps: [{agent: writer, action: Go}]")
    done = flowdeck("chat", "flow.yaml", *arguments)
    assert done.code == 2
    assert expected in done.err
