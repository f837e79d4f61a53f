"""What a run, and the runs that it reruns, did to files."""

import os
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from flowdeck.engine.base.file_states import FileUse, state_holding, state_of
from flowdeck.engine.flow.tool_names import BUILT_IN_NAMES
from flowdeck.engine.journal import notes
from flowdeck.engine.journal.events import EffectEnded, FileChange
from flowdeck.engine.journal.nodes import Attempt, Node
from flowdeck.engine.journal.view import RunView

# In place of a digest that the first release did not record.
_UNKNOWN = "?"


class RunFiles:
    """Files go by name: a path from the run's folder, or an absolute one. Their states are digests."""

    def __init__(self, view: RunView, earlier: Iterable[RunView]) -> None:
        self.folder = Path(view.created.folder)
        self._view = view
        self._earlier: dict[str, list[FileChange]] = defaultdict(list)
        # The changes of each write that was recorded without them, by the id of its record.
        self._inferred: dict[int, dict[str, FileChange]] = {}
        # This run's latest change of each file, made or reused. The file that changed last is last.
        self.latest: dict[str, FileChange] = {}
        # The files whose latest change was reused, so that the disk may hold what came after it.
        self.reused: set[str] = set()
        # The whole content that a reused write gave a file, by its name and state.
        self.contents: dict[tuple[str, str], bytes] = {}
        # The files that were put back to what they held at that point of the earlier run.
        self.put_back: set[str] = set()
        self._rewritten: set[str] = set()
        # Where this run changed a file in a way that the earlier one had not, with that file.
        self._news: dict[str, str] = {}
        for tried in (tried for each in earlier for tried in _finished(each)):
            self._add_earlier(tried)
        for changes in self._earlier.values():
            changes.sort(key=_time_of)
        for node in view.nodes.values() if self._earlier else ():
            if note := node.note(notes.PUT_BACK):
                self.put_back.update(note.values["files"])
        changing = (tried.ended for tried in _finished(view) if tried.ended and tried.ended.changes)
        for ended in sorted(changing, key=_time_of):
            self.add(ended)

    def name_of(self, path: Path) -> str:
        return os.path.normpath(path).removeprefix(f"{self.folder}/")

    def on_disk(self, name: str) -> str:
        return state_of(self.folder / name).digest

    def was_made_unseen(self, name: str) -> bool:
        """Says whether the file dates from this run, as one does that a script wrote without naming it."""
        try:
            return name not in self.latest and (self.folder / name).stat().st_ctime > self._view.created.at
        except OSError:
            return False

    def changes_of(self, ended: EffectEnded) -> dict[str, FileChange]:
        return ended.changes or self._inferred.get(id(ended), {})

    def add(self, ended: EffectEnded) -> None:
        """Takes in what one of this run's effects changed."""
        for name, change in ended.changes.items():
            known = self.latest.pop(name, change)
            # Branches may reuse their changes in another order than they made them.
            self.latest[name] = max(change, known, key=_time_of)
            if ended.reused_from:
                self.reused.add(name)
                continue
            self.reused.discard(name)
            if change.how == "append":
                self._earlier[name].append(change)
            elif change.before != change.after and not self._is_made_again(name, change):
                self._rewritten.add(name)
                self._news.setdefault(ended.address, name)

    def keep_content(self, use: FileUse) -> None:
        """Keeps what a reused write would have written, in case the file has to be put back to it."""
        if use.writes and use.content is not None:
            self.contents[self.name_of(use.writes), state_holding(use.content).digest] = use.content

    def led_to(self, name: str, state: str, now: str, since: float = 0) -> bool:
        """Says whether `now` is that state, or what the changes after it made of the file."""
        reached = {state}
        changes = [] if name in self._rewritten else self._earlier.get(name, [])
        for index in range(bisect_right(changes, since, key=_time_of), len(changes)):
            if now in reached:
                break
            if changes[index].before in reached or changes[index].before == _UNKNOWN:
                reached.add(changes[index].after)
        return now in reached

    def is_ahead(self, name: str) -> bool:
        """Says whether the disk holds what a later step of the earlier run left, and not yet this run's."""
        if name not in self.reused:
            return False
        change, now = self.latest[name], self.on_disk(name)
        return now != change.after and self.led_to(name, change.after, now, change.at)

    def changed_before(self, node: Node) -> str:
        """Names a file that this run has changed. Branches that run beside the node do not come before it."""
        if not self._news:
            return ""
        own = set(node.lineage())
        for address, name in self._news.items():
            shared = next(above for above in self._view.nodes[address].lineage() if above in own)
            if not runs_children_together(shared):
                return name
        return ""

    def _is_made_again(self, name: str, change: FileChange) -> bool:
        return name in self.put_back and any(change.after == each.after for each in self._earlier.get(name, ()))

    def _add_earlier(self, tried: Attempt) -> None:
        ended = tried.ended
        assert ended
        if ended.depends is None and ended.kind == "tool" and tried.started and ended.error is None:
            self._inferred[id(ended)] = self._released_write(tried.started.request, ended)
        for name, change in self.changes_of(ended).items():
            self._earlier[name].append(change)

    def _released_write(self, request: dict[str, object], ended: EffectEnded) -> dict[str, FileChange]:
        """The first release recorded no changes, but the arguments of its `write_file` tell them."""
        match request:
            case {"tool": str(tool), "arguments": {"path": str(path), "content": str(content)}}:
                if BUILT_IN_NAMES.get(tool) == "write_file" and not ended.source:
                    after = state_holding(content.encode()).digest
                    change = FileChange(before=_UNKNOWN, after=after, at=ended.at, how="write")
                    return {self.name_of(self.folder / path): change}
        return {}


def _finished(view: RunView) -> Iterator[Attempt]:
    return (tried for node in view.nodes.values() for tried in node.attempts if tried.ended)


def _time_of(record: FileChange | EffectEnded) -> float:
    return record.at


def runs_children_together(node: Node) -> bool:
    size = node.note(notes.SIZE)
    return node.kind == "parallel" or bool(size and size.values.get("width", 1) > 1)
