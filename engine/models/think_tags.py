"""Tells a model's reasoning from its answer when both come as text, parted by <think> tags."""

import re

_OPENING, _CLOSING = "<think>", "</think>"
_ANY_CLOSING = re.compile(r"</(think|thinking|seed:think)>")


class ThinkBlock:
    """Takes a leading <think> block out of the answer as it streams, though a tag may be split across chunks."""

    def __init__(self) -> None:
        self._state = "before"
        # Text that cannot be told from the start of a tag yet.
        self._held = ""
        self.was_opened = False

    def split(self, piece: str) -> tuple[str, str]:
        """The parts that are now known to be answer and reasoning."""
        if self._state == "answer":
            return piece, ""
        text, self._held, reasoning = self._held + piece, "", ""
        if self._state == "before":
            start = text.lstrip()
            if start.startswith(_OPENING):
                self._state, text = "inside", start.removeprefix(_OPENING)
                self.was_opened = True
            elif _OPENING.startswith(start) and len(text) < 1000:
                self._held, text = text, ""
            else:
                self._state = "answer"
        if self._state == "inside":
            reasoning, closed, text = text.partition(_CLOSING)
            tag = reasoning.rfind("<")
            if closed:
                self._state = "after"
            elif tag >= 0 and _CLOSING.startswith(reasoning[tag:]):
                reasoning, self._held = reasoning[:tag], reasoning[tag:]
        if self._state == "after" and (text := text.lstrip()):
            self._state = "answer"
        return text, reasoning

    def rest(self) -> tuple[str, str]:
        return ("", self._held) if self._state == "inside" else (self._held, "")


def split_at_closing_tag(text: str) -> tuple[str, str]:
    """Gives the answer and the reasoning of a model whose template puts the opening tag in the prompt.

    A tag in JSON, in a code block or in the middle of a sentence is only spoken of, and parts nothing.
    """
    if not (tag := _ANY_CLOSING.search(text)):
        return text, ""
    before, after = text[: tag.start()], text[tag.end() :]
    if f"<{tag[1]}>" in before or before.count("```") % 2:
        return text, ""
    if not before or before.endswith("\n") or after.startswith(("\n", "\r")):
        return after.lstrip(), before
    is_spoken_of = before.endswith((" ", "`", '"', "'", "(")) or before.lstrip().startswith(("{", "["))
    return (text, "") if is_spoken_of else (after.lstrip(), before)
