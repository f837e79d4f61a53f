"""Checks and records a person's answer to a pause."""

import json
import os
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from msgspec import UNSET, UnsetType
from msgspec.structs import replace

from flowdeck.engine.base.data import Data, as_text, to_data
from flowdeck.engine.base.environment import environment_in
from flowdeck.engine.base.errors import UsageError
from flowdeck.engine.base.fields import read_form
from flowdeck.engine.base.key_references import KeyReferences
from flowdeck.engine.base.keys import Secrets
from flowdeck.engine.base.schemas import schema_problem
from flowdeck.engine.journal.events import Answered, PauseOpened
from flowdeck.engine.store.base import Store
from flowdeck.engine.store.reading import load_view

T = TypeVar("T")


def find_pause(store: Store, prefix: str) -> tuple[str, PauseOpened]:
    """The open pause whose id starts with `prefix`, and its run's id."""
    run_id, pause, is_open = look_up_pause(store, prefix)
    if not is_open:
        raise _closed(store, run_id, pause)
    return run_id, pause


def look_up_pause(store: Store, prefix: str, *, brief: bool = False) -> tuple[str, PauseOpened, bool]:
    """Finds the pause whose id starts with `prefix`, with its run's id and whether it is still open."""
    wanted = prefix.strip().lower()
    found = store.find_pauses(wanted, brief=brief) if wanted.isalnum() and wanted.isascii() else []
    if not found:
        raise UsageError(f"There is no review {prefix!r}. `flowdeck reviews` lists those that wait.", code="not_found")
    if len(found) > 1:
        raise UsageError(f"{prefix!r} could be {' or '.join(pause.id for _, pause, _ in found[:5])}. Give more of it.")
    return found[0]


def approval(
    pause: PauseOpened,
    edit: Data | UnsetType = UNSET,
    values: Mapping[str, Data] | None = None,
    note: str = "",
    *,
    always: bool = False,
) -> Answered:
    """Raises UsageError if the edit or the values do not fit the pause."""
    values = dict(values or {})
    if always and pause.permission is None:
        raise UsageError("--always is only for a tool's confirmation, where `flowdeck reviews` offers it.")
    if edit is not UNSET and pause.file:
        edit = _read_file_edit(edit, pause, values)
    elif edit is not UNSET:
        if not pause.editable:
            raise UsageError(f"A pause of kind {pause.kind!r} has no text to edit." + _set_hint(pause))
        edit = _read_edit(pause, edit)
    if pause.choices is not None:
        values = _read_choice(pause, values) if edit is UNSET or values else {}
    elif pause.fields is not None:
        values = _read_arguments(pause, values) if pause.kind == "confirm" else read_form(pause.fields, values)
    elif values:
        raise UsageError(f"This review has no field {next(iter(values))!r}.")
    return Answered(id=pause.id, action="approve", edit=edit, values=values, note=to_data(note), always=always)


def rejection(pause: PauseOpened, note: str = "", *, drop: bool = False) -> Answered:
    if drop and pause.kind != "review":
        raise UsageError(f"Only an output under review can be dropped, and {pause.id} is of kind {pause.kind!r}.")
    return Answered(id=pause.id, action="reject", note=to_data(note), drop=drop)


def record_answer(store: Store, run_id: str, pause: PauseOpened, answer: Answered) -> None:
    """The first answer wins; any other raises UsageError."""
    if _has_timed_out(pause):
        raise UsageError(
            f"The review {pause.id} has timed out. `flowdeck resume {run_id}` shows what came of it.",
            code="review_closed",
        )
    if not record_answers(store, [(run_id, pause, answer)]):
        raise _closed(store, run_id, pause)


def record_answers(store: Store, answers: Sequence[tuple[str, PauseOpened, Answered]]) -> set[str]:
    """Records them in one commit. Returns the ids of the pauses that were still open, and so took theirs."""
    in_time = [(run_id, answer) for run_id, pause, answer in answers if not _has_timed_out(pause)]
    by_run: dict[str, list[Answered]] = {}
    for run_id, answer in in_time:
        by_run.setdefault(run_id, []).append(answer)
    stored = [(run_id, answer) for run_id, given in by_run.items() for answer in _as_stored(store, run_id, given)]
    return {answer.id for (_, answer), is_sent in zip(stored, store.send_all(stored), strict=True) if is_sent}


def _has_timed_out(pause: PauseOpened) -> bool:
    return pause.deadline is not None and time.time() > pause.deadline


def _as_stored(store: Store, run_id: str, answers: list[Answered]) -> list[Answered]:
    typed = [(answer.note, answer.values, None if answer.edit is UNSET else answer.edit) for answer in answers]
    return [
        replace(answer, note=note, values=values, edit=UNSET if answer.edit is UNSET else edit)
        for answer, (note, values, edit) in zip(answers, without_keys(store, run_id, typed), strict=True)
    ]


def without_keys(store: Store, run_id: str, typed: T) -> T:
    """Gives what a person typed as it may be stored, with a reference for each key that the run was written with.

    Any other key raises UsageError, since a mask would send on something that the person did not write.
    """
    created = store.created(run_id)
    keys = Secrets(created.key_names, os.environ)
    # A broken `.env` is the runner's to report, and must not cost the answer.
    with suppress(UsageError):
        keys = environment_in(Path(created.folder)).secrets(created.key_names)
    if keys.found_in(typed):
        typed = KeyReferences.recover(created.written_keys, keys).conceal(typed)
    if found := keys.found_in(typed):
        name = keys.names[found[0]]
        raise UsageError(f"That holds the value of a key, {name}, and keys are never stored. Leave it out.")
    return typed


def _closed(store: Store, run_id: str, pause: PauseOpened) -> UsageError:
    answer = load_view(store, run_id).pauses[pause.id].answer
    if answer is None:
        return UsageError(
            f"The review {pause.id} is no longer open: its step or its run has ended.", code="review_closed"
        )
    when = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(answer.at))
    what = {"approve": f"approved by {answer.by}", "reject": f"rejected by {answer.by}", "timeout": "timed out"}
    return UsageError(
        f"The review {pause.id} was already answered: {what[answer.action]} at {when}.", code="review_closed"
    )


def _set_hint(pause: PauseOpened) -> str:
    names = ["choice"] if pause.choices else list(pause.fields or ())
    return f" Use --set {names[0]}=VALUE." if names else ""


def _read_file_edit(edit: Data, pause: PauseOpened, values: dict[str, Data]) -> Data:
    if not isinstance(edit, str):
        raise UsageError("The edit of a file change must be text: all that the file is to hold.")
    if any(pause.content.get(name) != value for name, value in values.items()):
        raise UsageError("Give either the file's new text or other arguments for the tool, not both.")
    return to_data(edit)


def _read_edit(pause: PauseOpened, edit: Data) -> Data:
    is_text = isinstance(pause.content, str | None) if pause.schema is None else pause.schema.get("type") == "string"
    if isinstance(edit, str) and not is_text:
        try:
            edit = json.loads(edit)
        except (ValueError, RecursionError) as error:
            raise UsageError(f"This output is structured, so the edit must be JSON: {error}.") from None
    try:
        edit = to_data(edit)
    except ValueError:
        raise UsageError("The edit is nested too deeply, or is not JSON data.") from None
    if pause.schema is not None and (problem := schema_problem(edit, pause.schema)):
        raise UsageError(f"The edit does not fit the step's output_json: {problem}.")
    return edit


def _read_choice(pause: PauseOpened, values: dict[str, Data]) -> dict[str, Data]:
    choices = {choice.casefold(): choice for choice in pause.choices or ()}
    given = values.pop("choice", [])
    if not isinstance(given, list):
        text = as_text(given)
        given = [text] if text.strip().casefold() in choices else text.split(",")
    picked = [choices.get(as_text(choice).strip().casefold()) for choice in given]
    if values or not picked or None in picked or (len(picked) > 1 and not pause.many):
        how_many = "one or more, with commas between," if pause.many else "one"
        raise UsageError(f"Pick {how_many} of {', '.join(choices.values())}: --set choice=NAME.")
    return {"choice": list(dict.fromkeys(picked))}


def _read_arguments(pause: PauseOpened, values: dict[str, Data]) -> dict[str, Data]:
    """Only the arguments that the person changed."""
    typed = read_form(pause.fields or {}, values)
    changed = {name: typed[name] for name in values}
    if changed and pause.schema and (problem := schema_problem(pause.content | changed, pause.schema)):
        raise UsageError(f"The arguments do not fit the tool: {problem}.")
    return changed
