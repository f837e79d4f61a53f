"""Puts back what a run's file tools changed: every file, or none."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from flowdeck.engine.base.environment import environment_in
from flowdeck.engine.base.errors import UndoError, UsageError
from flowdeck.engine.base.file_contents import content_of, replace_content, require_writable
from flowdeck.engine.base.keys import Secrets
from flowdeck.engine.base.wording import reason_of
from flowdeck.engine.journal.file_records import digest_of
from flowdeck.engine.journal.view import RunView
from flowdeck.engine.runner.changes import Stretch, folder_of, state_of, stretches_by_file
from flowdeck.engine.runner.folders import require_folder
from flowdeck.engine.store.base import Store
from flowdeck.engine.store.file_versions import content_digest, real_content
from flowdeck.engine.store.written_files import draft_of, remove_leftovers

_FORCE = "To put them back all the same, and lose those later changes: flowdeck undo {run} --force"


@dataclass(frozen=True)
class _Reversal:
    name: str
    path: Path
    now: bytes | None
    wanted: bytes | None
    draft: Path
    mode: int | None


class _ChangedSinceError(ValueError):
    pass


def undo_changes(store: Store, views: Sequence[RunView], *, force: bool = False) -> list[str]:
    """Lists the files that it put back. It passes over those already as they were, so it can be repeated."""
    for view in views:
        if view.status == "running":
            raise UsageError(f"The run {view.id} is still going. Wait for it, or end it: flowdeck cancel {view.id}")
    require_folder(views[-1].id, views[-1].created)
    reversals = _plan(store, views, force)
    _apply(reversals)
    for view in reversed(views):
        remove_leftovers(view.file_writes.values(), folder_of(views[-1]))
    return [reversal.name for reversal in reversals]


def _plan(store: Store, views: Sequence[RunView], force: bool) -> list[_Reversal]:
    reversals: list[_Reversal] = []
    problems: dict[str, Exception] = {}
    keys = _keys_of(views[-1])
    for path, stretches in stretches_by_file(views).items():
        if state_of(path, stretches) == "undone":
            continue
        first = stretches[0][0]
        try:
            now = _present_content(path, stretches, force)
            draft = path.with_name(draft_of(first, path.parent).name)
            mode = stretches[-1][-1].mode
            reversals.append(_Reversal(first.path, path, now, real_content(store, first.before, keys), draft, mode))
        except (OSError, ValueError, RuntimeError) as problem:
            problems[first.path] = problem
    if problems:
        listed = "".join(f"\n  {name}: {reason_of(problem)}" for name, problem in problems.items())
        can_force = all(isinstance(problem, _ChangedSinceError) for problem in problems.values())
        remedy = _FORCE.format(run=views[-1].id) + (" --chain" if len(views) > 1 else "") if can_force else ""
        raise UndoError(f"Nothing was undone, because of:{listed}", paths=list(problems), remedy=remedy)
    return reversals


def _present_content(path: Path, stretches: list[Stretch], force: bool) -> bytes | None:
    if path != path.resolve():
        raise ValueError("a link has taken its place, or that of its folder")
    now = content_of(path)
    require_writable(path)
    if not force and content_digest(now) != digest_of(stretches[-1][-1].after):
        raise _ChangedSinceError(f"it has been {'deleted' if now is None else 'changed'} since the run wrote it")
    if not force and len(stretches) > 1:
        raise _ChangedSinceError("a person or a command changed it between two of the run's writes")
    return now


def _apply(reversals: list[_Reversal]) -> None:
    for index, reversal in enumerate(reversals):
        try:
            reversal.draft.unlink(missing_ok=True)
            replace_content(reversal.path, reversal.now, reversal.wanted, reversal.draft)
            if reversal.now is None and reversal.mode is not None:
                reversal.path.chmod(reversal.mode)
        except (OSError, ValueError) as error:
            stuck = [done.name for done in reversals[:index] if not _redo(done)]
            outcome = f"Only these were undone: {', '.join(stuck)}" if stuck else "Nothing was undone"
            raise UndoError(f"{reversal.name}: {reason_of(error)}. {outcome}.", paths=[reversal.name]) from error


def _redo(reversal: _Reversal) -> bool:
    try:
        replace_content(reversal.path, reversal.wanted, reversal.now, reversal.draft)
    except (OSError, ValueError):
        return False
    return True


def _keys_of(view: RunView) -> Secrets:
    # A broken `.env` matters only to a file that held one of its keys, and that file's problem is reported.
    with suppress(UsageError):
        return environment_in(folder_of(view)).secrets(view.created.key_names)
    return Secrets(view.created.key_names, os.environ)
