"""The built-in tools that read files. Their docstrings are what a model reads."""

import errno
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from fnmatch import fnmatch
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from flowdeck.engine.base.diffs import text_in
from flowdeck.engine.base.file_contents import content_of, require_file
from flowdeck.engine.base.file_states import DEPENDENCY_FOLDERS
from flowdeck.engine.base.keys import Secrets
from flowdeck.engine.base.limits import MAX_LISTED_LINES, MAX_SEARCH_SECONDS
from flowdeck.engine.base.line_ends import plain
from flowdeck.engine.documents.content import Document
from flowdeck.engine.documents.files import holds_document
from flowdeck.engine.tools.base import ToolContext, ToolError
from flowdeck.engine.tools.document_pages import page_of_document
from flowdeck.engine.tools.line_search import LineSearch
from flowdeck.engine.tools.paging import page_of
from flowdeck.engine.tools.paths import inside, reporting

if TYPE_CHECKING:
    from flowdeck.engine.tools.ignore_rules import IgnoreRules

_Positive = Annotated[int, Field(ge=1)]


def read_file(
    context: ToolContext,
    path: str,
    start_line: _Positive = 1,
    max_lines: _Positive | None = None,
    start_column: _Positive = 1,
) -> str | Document:
    """Read a text, PDF, Word or Excel file or an image in the working folder. A long one comes in pages, and each page
    says how to read on."""
    page = partial(page_of, keys=context.keys, start_line=start_line, max_lines=max_lines, start_column=start_column)
    with reporting(path):
        target = inside(context.folder, path)
        if holds_document(target):
            return page_of_document(target, path, page)
        content = content_of(target)
        context.saw_file(target, content)
        return page(_text_of(content))


def list_files(context: ToolContext, path: str = ".", pattern: str = "*") -> str:
    """List the files under a folder of the working folder, at any depth. `pattern` is a glob such as `*.py`."""
    with reporting(path):
        return _listing((name for name, _ in _files_under(context.folder, path, pattern)), "No files match.")


def search_files(
    context: ToolContext,
    query: Annotated[str, Field(min_length=1)],
    path: str = ".",
    pattern: str = "*",
    regex: bool = False,
    match_case: bool = False,
    files_only: bool = False,
) -> str:
    """Find the lines that hold `query` in the files under `path` that match the glob `pattern`. `query` is plain text,
    or a regular expression if `regex` is true. `files_only` gives only the files' names. What git ignores is passed
    over, unless `path` names it."""
    from flowdeck.engine.tools.ignore_rules import IgnoreRules

    search = LineSearch(query, is_regex=regex, match_case=match_case)
    with reporting(path):
        rules = IgnoreRules.above(inside(context.folder, path), context.folder.resolve())
        files = _files_under(context.folder, path, pattern, rules)
        return _listing(_matches(files, search, context.keys, files_only), "No lines match.")


def search_documents(
    context: ToolContext,
    query: Annotated[str, Field(min_length=1)],
    path: str = ".",
    limit: Annotated[int, Field(ge=1, le=20)] = 8,
) -> str:
    """Find the passages that best match the words of `query` in the text, PDF, Word and Excel files under `path`.
    The best come first, each with its file and the line from which to read on."""
    from flowdeck.engine.tools.document_search import search

    with reporting(path):
        start = inside(context.folder, path)
        if not start.exists():
            raise ValueError("there is no such file or folder")
        under = start.relative_to(context.folder.resolve()).parts
        if any(name.startswith(".") or name in DEPENDENCY_FOLDERS for name in under):
            raise ValueError("hidden files and dependencies are not indexed. Use search_files")
    return search(context, query, "/".join(under), limit)


def _text_of(content: bytes | None) -> str:
    if content is None:
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT))
    text = text_in(content)
    if text is None:
        raise ValueError("it is not UTF-8 text")
    return plain(text)


def _files_under(
    folder: Path, path: str, pattern: str, rules: "IgnoreRules | None" = None
) -> Iterator[tuple[str, Path]]:
    """Each file's name as seen from the working folder, and where it really is."""
    root, start = folder.resolve(), inside(folder, path)
    if not start.exists():
        raise ValueError("there is no such file or folder")
    for file in _walk(start, rules) if start.is_dir() else [start]:
        name = file.relative_to(root).as_posix()
        forms = (file.name, name, file.relative_to(start).as_posix())
        # `**/` also stands for no folder at all.
        if any(fnmatch(form, glob) for form in forms for glob in (pattern, pattern.replace("**/", ""))):
            with suppress(OSError, ValueError):
                require_file(target := inside(root, file))
                yield name, target


def _walk(folder: Path, rules: "IgnoreRules | None") -> Iterator[Path]:
    rules = rules and rules.inside(folder)
    _, folders, files = next(os.walk(folder), ("", [], []))
    yield from (folder / name for name in sorted(files) if not (rules and rules.ignores(folder / name)))
    for inner in (folder / name for name in sorted(folders) if name[0] != "." and name not in DEPENDENCY_FOLDERS):
        if not inner.is_symlink() and not (rules and rules.ignores(inner, is_folder=True)):
            yield from _walk(inner, rules)


def _matches(files: Iterable[tuple[str, Path]], search: LineSearch, keys: Secrets, files_only: bool) -> Iterator[str]:
    for name, file in files:
        try:
            lines = search.lines_in(_text_of(content_of(file)), keys)
        except (OSError, ValueError):
            continue
        try:
            if files_only:
                yield from (name for _ in islice(lines, 1))
            else:
                yield from (f"{name}:{number}: {line}" for number, line in lines)
        except TimeoutError:
            raise ToolError(
                f"the regular expression took more than {MAX_SEARCH_SECONDS} s, and was stopped in {name}. "
                "Write a simpler one, or narrow `path` or `pattern`"
            ) from None


def _listing(lines: Iterable[str], if_none: str) -> str:
    found = list(islice(lines, MAX_LISTED_LINES + 1))
    if len(found) > MAX_LISTED_LINES:
        found[-1] = f"[Cut short: the first {MAX_LISTED_LINES:,}. Narrow `path` or `pattern` to see the rest.]"
    return "\n".join(found) or if_none
