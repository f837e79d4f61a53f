"""Reads the files that a flow's prompts come from, or takes their texts from a run."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from flowdeck.engine.base.errors import UsageError
from flowdeck.engine.base.limits import MAX_FLOW_FILE_BYTES
from flowdeck.engine.base.text_files import read_text
from flowdeck.engine.flow.base import Part, Place
from flowdeck.engine.flow.flow import AgentFlow
from flowdeck.engine.flow.problems import Findings, Position
from flowdeck.engine.flow.prompt_files import P, Prompted, PromptFile, has_prompt_files, with_inner_parts
from flowdeck.engine.language.placeholders import parse_template
from flowdeck.engine.loading.sources import File, Sources, path_fault

# Marks the name of a file that is looked for in the run's folder. Any other name starts from the flow's.
_IN_WORKING_FOLDER = "working:"


@dataclass
class PromptTexts:
    """Gives a flow the texts of its prompt files. A fault goes to `findings`."""

    working_folder: Path
    findings: Findings = field(default_factory=Findings)
    # With these, the disk is not read.
    saved: Mapping[str, str] | None = None
    # What was read, under names that stay the same when the folders move.
    texts: dict[str, str] = field(default_factory=dict)
    # Those of the texts in which placeholders are filled, by the path as it was written.
    templates: dict[str, str] = field(default_factory=dict)
    _done: dict[tuple[int, Path], Part] = field(default_factory=dict)

    def put_into(self, flow: AgentFlow) -> AgentFlow:
        if not has_prompt_files(flow):
            return flow
        root = Path(flow.origin.path).parent if flow.origin.path else self.working_folder
        return self._filled(flow, root, root)

    def hint_on(self, names: list[str]) -> str:
        """Says what to do if one of these names, which have no value, was never meant as a placeholder."""
        files = (file for file, text in self.templates.items() if parse_template(text).names() & set(names))
        file = next(files, None)
        return f"\nIf the braces in {file} are plain text, write {{file: {file}, raw: true}}." if file else ""

    def _filled(self, part: P, root: Path, folder: Path) -> P:
        if isinstance(part, AgentFlow):
            folder = part.folder or folder
        key = (id(part), folder)
        if key not in self._done:
            own = self._with_own_texts(part, root, folder) if isinstance(part, Prompted) else part
            self._done[key] = with_inner_parts(own, lambda inner: self._filled(inner, root, folder))
        done = self._done[key]
        assert isinstance(done, type(part))
        return done

    def _with_own_texts(self, part: Prompted, root: Path, folder: Path) -> Prompted:
        if not part.prompt_files:
            return part
        texts, positions = {}, dict(part.place.positions)
        for stand_in, file in part.prompt_files.items():
            text = self._text(file, root, folder)
            texts[stand_in] = stand_in if text is None else file.as_template(text)
            if text and not file.is_raw:
                self.templates[file.file] = text
                # A faulty placeholder is then reported at its line of that file.
                shown = File("", file.place.of().file).sibling(file.file).shown if file.folder == "flow" else file.file
                whole = [name for name in part.prompt_fields if getattr(part, name) == stand_in]
                positions |= dict.fromkeys(whole, Position(shown, lines=text.split("\n")))
        return part.with_texts(texts).model_copy(update={"place": Place(positions)})

    def _text(self, file: PromptFile, root: Path, folder: Path) -> str | None:
        name = _name_of(file, root, folder)
        if name not in self.texts:
            try:
                self.texts[name] = self._read(file, name, path_of(name, root, self.working_folder))
            except UsageError as error:
                self.findings.error(file.place.of("file"), str(error))
                return None
        if not self.texts[name].strip() and not file.optional:
            message = f"The prompt file {file.file} is empty. Write the prompt in it, or add `optional: true`."
            self.findings.error(file.place.of("file"), message)
            return None
        return self.texts[name]

    def _read(self, file: PromptFile, name: str, path: Path) -> str:
        if self.saved is not None:
            if name not in self.saved:
                raise UsageError(f"The run did not start with the prompt file {file.file}. `flowdeck rerun` reads it.")
            return self.saved[name]
        if "{{" in file.file:
            raise UsageError("A prompt file is read before the run starts, so its path cannot hold a placeholder.")
        if fault := path_fault(file.file):
            raise UsageError(fault)
        if os.path.isfile(path):  # noqa: PTH113 (never raises)
            return read_text(path, shown=file.file, most_bytes=MAX_FLOW_FILE_BYTES)
        if os.path.exists(path):  # noqa: PTH110 (never raises)
            raise UsageError(f"The prompt file {file.file} is not a file. Name a text file.")
        if file.optional:
            return ""
        where = "in the working folder" if file.folder == "working" else "beside the file that names it"
        near = self.findings.closest(path.name, Sources().neighbours(File.named(path)))
        hint = f" Did you mean {near}?" if near else ""
        raise UsageError(f"There is no prompt file {file.file}. It is looked for {where}.{hint}")


def with_saved_prompts(flow: AgentFlow, folder: str, saved: Mapping[str, str]) -> AgentFlow:
    """Gives the flow with the prompts that its run started with. Raises UsageError if the run lacks one."""
    texts = PromptTexts(Path(folder), saved=saved)
    flow = texts.put_into(flow)
    if texts.findings.failed:
        raise UsageError("\n".join(problem.message for problem in texts.findings.in_order()))
    return flow


def path_of(name: str, flow_folder: Path, working_folder: Path) -> Path:
    """Finds the file whose text is kept under this name."""
    start = working_folder if name.startswith(_IN_WORKING_FOLDER) else flow_folder
    return start / os.path.expanduser(name.removeprefix(_IN_WORKING_FOLDER))  # noqa: PTH111 (never raises)


def _name_of(file: PromptFile, root: Path, folder: Path) -> str:
    if file.folder == "working":
        return _IN_WORKING_FOLDER + file.file
    return file.file if file.file.startswith("~") else os.path.normpath(Path(os.path.relpath(folder, root), file.file))
