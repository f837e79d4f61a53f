import os
from pathlib import Path

import pytest

from flowdeck.engine import UsageError
from flowdeck.engine.base.environment import dotenv_warnings, environment_in
from flowdeck.engine.base.keys import Secrets


def read(data):
    Path(".env").write_bytes(data if isinstance(data, bytes) else data.encode())
    return environment_in(Path.cwd())


@pytest.mark.parametrize(
    "text",
    [
        "MY_KEY=abc\nMY_NAME=two words",
        "\ufeffMY_KEY=abc\r\n\r\nMY_NAME='two words'\r\n",
        '# keys\nexport MY_KEY = abc  # mine\n  MY_NAME="two words"\n',
    ],
)
def test_the_way_it_is_saved_changes_nothing(text):
    environment = read(text)
    assert (environment["MY_KEY"], environment["MY_NAME"]) == ("abc", "two words")


def test_the_process_wins_and_the_file_never_moves_the_store():
    os.environ["MY_KEY"] = "outer"
    environment = read("MY_KEY=inner\nFLOWDECK_STORE=elsewhere")
    assert (environment["MY_KEY"], environment.get("FLOWDECK_STORE")) == ("outer", None)
    [warning] = dotenv_warnings(Path.cwd())
    assert warning.startswith("FLOWDECK_STORE in .env has no effect")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("A=1\n\nMY_KEY: sk-secret\n", "line 3"),
        ('A=1\nMY_KEY="sk-secret\n', "line 2"),
        ('$env:MY_KEY="sk-secret"\n', "line 1"),
        ("set MY_KEY=sk-secret\n", "line 1"),
        ("'MY_KEY=sk-secret'\n", "line 1"),
        ("MY_KEY=sk-secret\n".encode("utf-16"), "not UTF-8"),
        ("MY_KEY=sk-secret\n".encode("utf-16-le"), "not UTF-8"),
    ],
)
def test_a_line_that_cannot_be_read_is_named_and_not_shown(data, cause):
    with pytest.raises(UsageError, match=rf"\.env.*{cause}") as raised:
        read(data)
    assert "sk-secret" not in str(raised.value)


def test_keys_and_the_stores_password_are_hidden():
    environment = {"MY_API_KEY": "sk-12345678", "X_TOKEN": "none", "FLOWDECK_STORE": "postgresql://me:pa55-w0rd@db/x"}
    hidden = Secrets([], environment).hide({"said": ["none sk-12345678 me:pa55-w0rd@db"]})
    assert hidden == {"said": ["none [key hidden] me:[key hidden]@db"]}
