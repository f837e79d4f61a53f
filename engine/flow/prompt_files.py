"""Prompts that are written as `{file: PATH}`. A part holds a stand-in for each, until a run puts its text there."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from types import FunctionType
from typing import Annotated, Any, ClassVar, Literal, Self, TypeVar

from pydantic import Field, model_validator
from pydantic.json_schema import SkipJsonSchema

from flowdeck.engine.flow.base import UNCHECKED, Part, PathText, Place

P = TypeVar("P", bound=Part)

# These are written for every coding tool, so braces in them are never meant for Flowdeck.
_RAW_BY_DEFAULT = ("agents.md", "claude.md", "gemini.md")
# A brace that starts a placeholder, or something that `check` would take for a mistyped one.
_MEANINGFUL_BRACE = re.compile(r"\{(?=[{%]|\w+\})")
# Most fields hold one of these, and asking pydantic whether a value is a part is slow.
_NEVER_PARTS = frozenset((str, int, float, bool, Place, FunctionType))


class PromptFile(Part):
    """A file whose text is a prompt."""

    file: PathText = Field(min_length=1)
    # Whether the text is sent as it is, with no placeholder filled.
    raw: bool | None = None
    # Whether a missing file counts as empty.
    optional: bool = False
    # What a relative path starts from: the file that names it, or the folder that the run works in.
    folder: Literal["flow", "working"] = "flow"

    @property
    def is_raw(self) -> bool:
        return Path(self.file).name.lower() in _RAW_BY_DEFAULT if self.raw is None else self.raw

    def as_template(self, text: str) -> str:
        text = text.strip("\n")
        return _MEANINGFUL_BRACE.sub("{{ '{' }}", text) if self.is_raw else text


class Prompted(Part):
    """A part whose `prompt_fields` may each come from a file."""

    prompt_fields: ClassVar[tuple[str, ...]] = ()

    # By the stand-in that a field holds in its place.
    prompt_files: SkipJsonSchema[Annotated[dict[str, PromptFile], UNCHECKED]] = Field(default_factory=dict, repr=False)

    @model_validator(mode="before")
    @classmethod
    def _set_files_aside(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        files: dict[str, PromptFile] = {}

        def stand_in(value: Any) -> Any:
            if isinstance(value, list):
                return [stand_in(item) for item in value]
            if not isinstance(value, dict | PromptFile | os.PathLike):
                return value
            file = PromptFile.model_validate({"file": value} if isinstance(value, os.PathLike) else value)
            text = f"[{file.file}]"
            while files.setdefault(text, file) != file:
                text = f"[{len(files)}: {text[1:]}"
            return text

        fields = {name: stand_in(given[name]) for name in cls.prompt_fields if name in given}
        return given | fields | {"prompt_files": files} if files else given

    def seen_from(self, folder: Path) -> Self:
        """Gives the part as a flow names it that has the part's own file in `folder`."""
        files = {
            text: file.model_copy(update={"file": os.path.normpath(folder / file.file)})
            for text, file in self.prompt_files.items()
            if file.folder == "flow" and not file.file.startswith("~")
        }
        return self.model_copy(update={"prompt_files": self.prompt_files | files}) if files else self

    def with_texts(self, texts: Mapping[str, str]) -> Self:
        """Puts each text in the place of its stand-in."""
        pattern = re.compile("|".join(map(re.escape, texts)))
        fields = {
            name: pattern.sub(lambda found: texts[found[0]], getattr(self, name))
            for name in self.prompt_fields
            if pattern.search(getattr(self, name))
        }
        return self.model_copy(update=fields | {"prompt_files": {}})


def parts_in(value: object) -> Iterator[Part]:
    """Yields the parts that a field holds."""
    if isinstance(value, Part):
        yield value
    elif isinstance(value, list | dict):
        for inner in value.values() if isinstance(value, dict) else value:
            if isinstance(inner, Part):
                yield inner
            elif isinstance(inner, list):
                yield from (item for item in inner if isinstance(item, Part))


def has_prompt_files(root: Part) -> bool:
    seen, pending = set(), [root]
    while pending:
        part = pending.pop()
        if isinstance(part, PromptFile):
            return True
        if id(part) not in seen:
            seen.add(id(part))
            for value in filter(None, vars(part).values()):
                if type(value) not in _NEVER_PARTS:
                    pending += parts_in(value)
    return False


def with_inner_parts(part: P, change: Callable[[Part], Part]) -> P:
    """Copies the part with each part directly inside it changed."""

    def changed(value: Any) -> Any:
        if isinstance(value, list):
            return [changed(item) for item in value]
        if isinstance(value, dict):
            return {key: changed(item) for key, item in value.items()}
        return change(value) if isinstance(value, Part) else value

    fields = {name: changed(value) for name, value in vars(part).items() if any(parts_in(value))}
    copy = part.model_copy()
    # Not through `update`, which would mark a default as written.
    vars(copy).update(fields)
    return copy
