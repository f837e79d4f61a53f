"""The built-in file tools. They stay inside the working folder, and away from the files that usually hold keys.

Their docstrings are what a model reads.
"""

import os
import re
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from fnmatch import fnmatch
from itertools import islice
from pathlib import Path
from typing import Annotated

from pydantic import Field

from flowdeck.engine.base.data import shorten
from flowdeck.engine.base.keys import Secrets
from flowdeck.engine.base.limits import MAX_LISTED_LINES, MAX_OUTPUT_BYTES
from flowdeck.engine.base.wording import reason_of
from flowdeck.engine.tools.base import ToolContext, ToolError

_PRIVATE_NAME = re.compile(
    r"""(?! .*[._-](example|sample|template)$ ) (\#|\.\#?)? (  # An editor's copy may have one of these in front.
          \.env([\W_].*|\d.*)? | \.envrc | .*\.(env|pem|key|p12|pfx) | id_(rsa|dsa|ecdsa|ed25519)
        | \.(git|ssh|aws|gnupg|kube|docker|netrc|npmrc|pypirc|pgpass|git-credentials)
    ) ( ~ | \# | \.~?\d+~? | \ copy | [._-](bak|backup|old|orig|save|tmp|copy|sw[a-p]) )*""",
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)
_DEPENDENCY_FOLDERS = {"node_modules", "__pycache__", "venv"}
_LINE_CHARS = 300


def read_file(context: ToolContext, path: str, start_line: Annotated[int, Field(ge=1)] = 1) -> str:
    """Read a text file in the working folder. If a long one is cut short, read on from a later `start_line`."""
    with _reporting(path):
        lines = _text_of(_inside(context.folder, path)).split("\n", start_line - 1)
    if len(lines) < start_line:
        raise ToolError(f"{path} ends before line {start_line}")
    return lines[-1]


def write_file(context: ToolContext, path: str, content: str) -> str:
    """Write a text file in the working folder, replacing it if it exists. Missing folders are made."""
    with _reporting(path):
        target = _inside(context.folder, path)
        if target.exists():
            _require_file(target)
            if not os.access(target, os.W_OK):
                raise ValueError("it is read-only")
        target.parent.mkdir(parents=True, exist_ok=True)
        _replace(target, content)
    return f"Wrote {len(content):,} characters to {path}."


def list_files(context: ToolContext, path: str = ".", pattern: str = "*") -> str:
    """List the files under a folder of the working folder, at any depth. `pattern` is a glob such as `*.py`."""
    with _reporting(path):
        return _listing((name for name, _ in _files_under(context.folder, path, pattern)), "No files match.")


def search_files(
    context: ToolContext, query: Annotated[str, Field(min_length=1)], path: str = ".", pattern: str = "*"
) -> str:
    """Find the lines that hold `query` (plain text, in any case) in the files under `path` that match a glob."""
    with _reporting(path):
        files = _files_under(context.folder, path, pattern)
        return _listing(_matches(files, query.lower(), context.keys), "No lines match.")


@contextmanager
def _reporting(path: str) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError as error:
        raise ToolError(f"{path}: it is not UTF-8 text") from error
    except (OSError, ValueError) as error:
        raise ToolError(f"{path}: {reason_of(error)}") from error


def _inside(folder: Path, path: str | Path) -> Path:
    """Where the path leads once links are followed. Raises ValueError if the tools may not go there."""
    root = folder.resolve()
    written = root / os.path.expanduser(path)  # noqa: PTH111 (Path's raises for a file named `~draft`)
    target = Path(os.path.realpath(written))
    if not target.is_relative_to(root):
        raise ValueError("it is outside the working folder")
    if any(map(_PRIVATE_NAME.fullmatch, (written.name, *target.relative_to(root).parts))):
        raise ValueError("files of this kind may hold keys, so the file tools leave them alone")
    # At a loop of links `realpath` gives up, and leaves the links after it unresolved.
    if target != Path(os.path.realpath(target)):
        raise ValueError("it leads through a loop of links")
    return target


def _require_file(path: Path) -> None:
    # Opening a pipe or a device could wait for ever.
    if not path.is_file():
        raise ValueError("it is a folder" if path.is_dir() else "it is not an ordinary file")


def _replace(target: Path, content: str) -> None:
    """Leaves the old file or the new one, whatever interrupts it, and never a part of either."""
    draft = target.with_name(f".flowdeck-{secrets.token_hex(8)}")
    try:
        with draft.open("x", encoding="utf-8") as file:
            if target.exists():
                shutil.copymode(target, draft)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _text_of(path: Path) -> str:
    if path.stat().st_size > MAX_OUTPUT_BYTES:
        raise ValueError(f"it is larger than {MAX_OUTPUT_BYTES >> 20} MB, the limit for one output")
    _require_file(path)
    text = path.read_text(encoding="utf-8-sig")
    if "\0" in text:
        raise ValueError("it is not UTF-8 text")
    return text


def _files_under(folder: Path, path: str, pattern: str) -> Iterator[tuple[str, Path]]:
    """Each file's name as seen from the working folder, and where it really is."""
    root, start = folder.resolve(), _inside(folder, path)
    if not start.exists():
        raise ValueError("there is no such file or folder")
    for file in _walk(start) if start.is_dir() else [start]:
        name = file.relative_to(root).as_posix()
        forms = (file.name, name, file.relative_to(start).as_posix())
        # `**/` also stands for no folder at all.
        if any(fnmatch(form, glob) for form in forms for glob in (pattern, pattern.replace("**/", ""))):
            with suppress(OSError, ValueError):
                _require_file(target := _inside(root, file))
                yield name, target


def _walk(start: Path) -> Iterator[Path]:
    for parent, folders, files in os.walk(start):
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name not in _DEPENDENCY_FOLDERS)
        yield from (Path(parent, name) for name in sorted(files))


def _matches(files: Iterable[tuple[str, Path]], query: str, keys: Secrets) -> Iterator[str]:
    for name, file in files:
        try:
            lines = _text_of(file).split("\n")
        except (OSError, ValueError):
            continue
        for number, line in enumerate(lines, 1):
            if (found := line.lower().find(query)) >= 0:
                if len(line) > _LINE_CHARS:
                    # Hidden first, since a cut could fall inside a key.
                    line = keys.hide(line)
                    found = line.lower().find(query)
                start = max(0, found - _LINE_CHARS // 2) if len(line) > _LINE_CHARS else 0
                yield f"{name}:{number}: {'…' if start else ''}{shorten(line[start:], _LINE_CHARS)}"


def _listing(lines: Iterable[str], if_none: str) -> str:
    found = list(islice(lines, MAX_LISTED_LINES + 1))
    if len(found) > MAX_LISTED_LINES:
        found[-1] = f"[Cut short: the first {MAX_LISTED_LINES:,}. Narrow `path` or `pattern` to see the rest.]"
    return "\n".join(found) or if_none
