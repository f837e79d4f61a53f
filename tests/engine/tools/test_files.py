import errno
import os
import re
from pathlib import Path

import pytest

from flowdeck.engine.base.limits import MAX_OUTPUT_BYTES
from flowdeck.engine.tools.base import ToolError


def make(files):
    for name, content in files.items():
        (path := Path("work", name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())


async def test_what_is_written_can_be_read(use, context):
    assert await use("write_file", path="new/notes.md", content="één\ntwo\n") == "Wrote 8 characters to new/notes.md."
    assert await use("read_file", path=str(context.folder / "new/notes.md")) == "één\ntwo\n"
    assert await use("read_file", path="new/../new/notes.md", start_line=2) == "two\n"


async def test_a_file_is_replaced_whole_or_not_at_all_and_keeps_its_mode(use, context, monkeypatch):
    make({"run.sh": "old"})
    (script := context.folder / "run.sh").chmod(0o750)
    await use("write_file", path="run.sh", content="new")

    def fill_the_disk(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fill_the_disk)
    with pytest.raises(ToolError, match="No space left"):
        await use("write_file", path="run.sh", content="newer")
    assert (script.read_text(), script.stat().st_mode & 0o777) == ("new", 0o750)
    assert list(context.folder.iterdir()) == [script]


async def test_a_file_saved_on_windows_reads_like_any_other(use):
    make({"~draft.txt": "\ufeffa\r\nb"})
    assert await use("read_file", path="~draft.txt") == "a\nb"


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ({"path": "none.txt"}, "none.txt: No such file"),
        ({"path": "."}, "it is a folder"),
        ({"path": "pipe"}, "not an ordinary file"),
        ({"path": "latin.txt"}, "not UTF-8"),
        ({"path": "zeros.bin"}, "not UTF-8"),
        ({"path": "huge.txt"}, "larger than 32 MB"),
        ({"path": "a\0b"}, "null"),
        ({"path": "short.txt", "start_line": 3}, "ends before line 3"),
    ],
)
async def test_what_cannot_be_read_says_why(use, arguments, reason):
    make({"latin.txt": "é".encode("latin-1"), "zeros.bin": b"a\0", "short.txt": "a", "huge.txt": ""})
    os.truncate("work/huge.txt", MAX_OUTPUT_BYTES + 1)
    os.mkfifo("work/pipe")
    with pytest.raises(ToolError, match=reason):
        await use("read_file", **arguments)


@pytest.fixture
def outside(context, monkeypatch):
    (folder := Path("work-too").absolute()).mkdir()
    (folder / "diary.txt").write_text("private")
    monkeypatch.setenv("HOME", str(folder))
    links = {"folder": folder, "file": folder / "diary.txt", "dangling": folder / "new.txt", "loop": "loop"}
    for name, target in links.items():
        (context.folder / name).symlink_to(target)
    return folder


@pytest.mark.parametrize(
    "path",
    ["../work-too/diary.txt", "{}/diary.txt", "~/diary.txt", "folder/diary.txt", "file", "dangling", "loop/../file"],
)
async def test_no_path_leads_out_of_the_working_folder(use, outside, path):
    calls = {"read_file": {}, "write_file": {"content": "x"}, "list_files": {}, "search_files": {"query": "p"}}
    for name, more in calls.items():
        with pytest.raises(ToolError, match=r"outside the working folder|loop of links"):
            await use(name, path=path.format(outside), **more)
    assert {file.name: file.read_text() for file in outside.iterdir()} == {"diary.txt": "private"}


async def test_a_walk_follows_only_links_that_stay_inside(use, outside):
    make({"own.txt": "not private"})
    Path("work/alias").symlink_to("own.txt")
    assert await use("search_files", query="private") == "alias:1: not private\nown.txt:1: not private"
    assert await use("list_files") == "alias\nown.txt"


@pytest.mark.parametrize("path", [".env", "app/.ENV.local", "prod.env", "tls/site.key", ".git/config", ".ssh/config"])
async def test_files_that_hold_keys_are_left_alone(use, path):
    make({path: "KEY=1", ".env.example": "KEY="})
    Path("work/innocent.txt").symlink_to(path)
    for name in (path, "innocent.txt"):
        with pytest.raises(ToolError, match="may hold keys"):
            await use("read_file", path=name)
        with pytest.raises(ToolError, match="may hold keys"):
            await use("write_file", path=name, content="")
    assert await use("search_files", query="KEY") == ".env.example:1: KEY="


@pytest.mark.parametrize(
    ("arguments", "listed"),
    [
        ({}, "a.py b.md src/c.py src/deep/d.py"),
        ({"pattern": "**/*.py"}, "a.py src/c.py src/deep/d.py"),
        ({"pattern": "d.*"}, "src/deep/d.py"),
        ({"path": "src", "pattern": "deep/*"}, "src/deep/d.py"),
        ({"path": ".github"}, ".github/ci.yml"),
        ({"pattern": "*.rs"}, "No files match."),
    ],
)
async def test_listing(use, arguments, listed):
    make(dict.fromkeys(["b.md", "a.py", "src/c.py", "src/deep/d.py", "node_modules/e.py", ".github/ci.yml"], ""))
    assert (await use("list_files", **arguments)).split() == listed.split()


async def test_a_search_is_for_plain_text_in_any_case(use):
    make({"a.txt": "one\nTotal (a+)+\n", "b.bin": b"\xff total (a+)+", "c.js": "x" * 9000 + "total (a+)+" + "y" * 9000})
    first, second = (await use("search_files", query="total (a+)+")).splitlines()
    assert first == "a.txt:2: Total (a+)+"
    assert "xtotal (a+)+y" in second
    assert len(second) < 400


async def test_a_long_listing_is_cut_visibly(use):
    make({"a.txt": "x\n" * 1500})
    *_, last, mark = (await use("search_files", query="x", path="a.txt")).splitlines()
    assert last == "a.txt:1000: x"
    assert mark.startswith("[Cut short: the first 1,000.")


@pytest.mark.parametrize("text", ["".join(f"line {n}\n" for n in range(9000)), "a\n" + "é" * 70_000 + "\nb"], ids="ab")
async def test_the_pages_of_a_long_file_add_up_to_it(use, text):
    make({"long.txt": text})
    read, where = "", {}
    while note := re.search(r"(\n\[Line |\[Lines ).*\]\Z", page := await use("read_file", path="long.txt", **where)):
        assert len(page) <= 30_000
        read += page[: note.start()]
        where = {name: int(number) for name, number in re.findall(r"(\w+)=(\d+)", note[0])}
    assert read and read + page == text


async def test_a_page_may_be_a_few_lines(use):
    make({"a.txt": "1\n2\n3\n4\n"})
    page = await use("read_file", path="a.txt", start_line=2, max_lines=2)
    assert page == "2\n3\n[Lines 2-3 of 4. Read on with start_line=4.]"


async def test_a_search_takes_a_regular_expression_and_may_list_files_only(use):
    make({"a.py": "def one():\r\nDEF two():\r\n", "b.py": "undef x():"})
    assert await use("search_files", query=r"^def \w+\(\):$", regex=True, match_case=True) == "a.py:1: def one():"
    assert await use("search_files", query="def", files_only=True) == "a.py\nb.py"


@pytest.mark.parametrize(
    ("query", "reason"), [("(", "not a valid"), ("(a{999}){999}", "too large"), ("(a|aa)+$", "was stopped in a.txt")]
)
async def test_a_regular_expression_cannot_hold_the_run_up(use, monkeypatch, query, reason):
    monkeypatch.setattr("flowdeck.engine.tools.line_search.MAX_SEARCH_SECONDS", 0.05)
    make({"a.txt": "a" * 200 + "b"})
    with pytest.raises(ToolError, match=reason):
        await use("search_files", query=query, regex=True)


async def test_a_search_passes_over_what_git_ignores_unless_it_is_named(use):
    rules = {
        ".gitignore": "\ufeffbuild/\r\n*.log\r\n/top\r\n!\r\n",
        "src/.gitignore": "!kept.log",
        ".git/info/exclude": "own",
    }
    make(rules | dict.fromkeys(["build/a", "a.log", "top", "own", "src/top", "src/kept.log", "src/b.log"], "hit"))
    for path, found in {".": "src/kept.log src/top", "src": "src/kept.log src/top", "build": "build/a"}.items():
        assert (await use("search_files", query="hit", path=path, files_only=True)).split() == found.split()
