"""Keeps a conversation within its model's context window.

It acts seldom and frees much, so that between two compactions each request starts with the one before it, which is
what a provider's cache needs. Each is a `Compacted` event, and a replay applies those and measures nothing.
"""

import json
from bisect import bisect_left
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from flowdeck.engine.agents.conversation import SHORT_RESULT_CHARS, Conversation, call_name
from flowdeck.engine.agents.summaries import summarize
from flowdeck.engine.base.data import Data
from flowdeck.engine.execution.frame import Frame
from flowdeck.engine.flow.agents import LLM
from flowdeck.engine.journal.events import Compacted
from flowdeck.engine.journal.messages import Attachment, Message, Text, ToolCall, ToolResult

_BYTES_IN_A_TOKEN = 4
_TOKENS_AROUND_A_MESSAGE, _TOKENS_IN_AN_ATTACHMENT = 4, 1000
# The share of the window that a request may take. The rest is for the reply, and for errors of the estimate.
_ROOM = 0.8
# Shares of that room: what compaction aims for, the longest summary, and the least gain that is worth a cache miss.
_TARGET, _SUMMARY, _LEAST_GAIN = 0.55, 0.12, 0.1
_LONGEST_SUMMARY_TOKENS = 2000
# No window is so small that a request of fewer tokens is a reason to ask the server for its size.
_WORTH_ASKING_TOKENS = 1200


class Compactor:
    def __init__(self, frame: Frame, conversation: Conversation, llm: LLM, *, enabled: bool) -> None:
        self._frame, self._conversation, self._llm = frame, conversation, llm
        # A script has no window.
        self._enabled = enabled and not frame.run.script
        self._replayed = 0
        self._tools: list[dict[str, Data]] = []
        # The latest request that was answered, with its turn.
        self._answered: tuple[int, list[Message]] = (0, [])

    def replay(self, turn: int) -> None:
        """Applies what was compacted up to this turn, unless the conversation has come out otherwise since."""
        recorded = self._frame.run.view.compactions.get(self._frame.address, [])
        for event in recorded[self._replayed :]:
            if event.turn > turn:
                break
            self._replayed += 1
            if self._frame.still_stands(event.at) or event.after == self._conversation.digest(_reach(event)):
                self._conversation.compacted = event
                self._frame.scope.depend_on(event.at)

    def note_answered(self, turn: int, sent: list[Message]) -> None:
        self._answered = turn, sent

    async def make_room(self, turn: int, tools: list[dict[str, Data]], *, refused: bool = False) -> bool:
        """Compacts if the next request is near the window, or has been `refused`. Says whether it did."""
        if self._frame.run.script:
            return False
        self._tools = tools
        tokens = self._estimator()
        before = tokens(self._conversation.visible())
        window = self._conversation.window = await self._find_window(before)
        if refused:
            window = min(window or before, before)
        if not self._enabled or window is None or before <= self._room_in(window):
            return False
        room, current = self._room_in(window), self._conversation.compacted
        plan = _Planner(self._conversation, tokens, room).plan(current or _nothing(window), is_full=before >= window)
        gain = before - tokens(self._conversation.shortened(plan))
        if gain <= 0 or (gain < room * _LEAST_GAIN and before < window):
            return False
        if plan.summarized_to > (start := current.summarized_to if current else 0):
            plan.summary = await summarize(
                self._frame,
                self._llm,
                self._conversation,
                range(max(start, 1), plan.summarized_to),
                request_chars=int(room * _TARGET * _BYTES_IN_A_TOKEN),
                summary_chars=_summary_chars(room),
            )
        self._record(plan, turn, window, refused, before, tokens(self._conversation.shortened(plan)))
        return True

    def _record(self, plan: Compacted, turn: int, window: int, refused: bool, before: int, after: int) -> None:
        event = Compacted(
            address=self._frame.address,
            turn=turn,
            after=self._conversation.digest(_reach(plan)),
            window=window,
            refused=refused,
            summarized_to=plan.summarized_to,
            stubbed_to=plan.stubbed_to,
            cut_to=plan.cut_to,
            summary=plan.summary,
            cut_chars=plan.cut_chars,
            tokens_before=before,
            tokens_after=after,
        )
        self._frame.run.emit(event)
        self._replayed = len(self._frame.run.view.compactions[event.address])
        self._conversation.compacted, self._conversation.window = event, window
        self._frame.scope.depend_on(event.at)

    async def _find_window(self, tokens: int) -> int | None:
        """A refusal may have shown that the window is smaller than it is said to be."""
        has_past = any(message.role == "assistant" for message in self._conversation.messages)
        ask_server = self._enabled and has_past and tokens > _WORTH_ASKING_TOKENS
        run = self._frame.run
        said = await run.windows.size_for(self._llm, ask_server=ask_server and not run.planner)
        if ask_server and run.planner and run.earlier and not self._llm.context_window:
            # A plan asks no server, and goes by what it told the earlier run.
            said = run.earlier.window_at(self._frame.address) or said
        compacted = self._conversation.compacted
        return min(said or compacted.window, compacted.window) if compacted else said

    def _room_in(self, window: int) -> int:
        return min(int(window * _ROOM), max(window - (self._llm.max_tokens or 0), window // 2))

    def _estimator(self) -> Callable[[list[Message]], int]:
        """Counts by length, and adds as much as that fell short of the provider's count for the last request."""
        fixed = len(json.dumps(self._tools)) // _BYTES_IN_A_TOKEN
        turn, sent = self._answered
        last = self._frame.node.latest_attempt(call_name(turn)) if turn else None
        counted = last.ended.usage.input_tokens if last and last.ended and last.ended.usage else 0
        guessed = fixed + sum(map(_tokens_in, sent)) + 1
        # No text has more tokens than bytes.
        short_by = min(max(counted - guessed, 0), guessed * _BYTES_IN_A_TOKEN)

        def tokens(messages: list[Message]) -> int:
            size = fixed + sum(map(_tokens_in, messages))
            return size + int(short_by * min(size / guessed, 1))

        return tokens


class _Planner:
    """Chooses the least loss that makes room: stubs for old results, then a summary, then cuts in new results."""

    def __init__(self, conversation: Conversation, tokens: Callable[[list[Message]], int], room: int) -> None:
        self._conversation, self._tokens, self._room = conversation, tokens, room
        self._messages = conversation.messages

    def plan(self, current: Compacted, *, is_full: bool) -> Compacted:
        """Where it calls for a new summary, a filler of the same length stands in for it."""
        newest, target = self._start_of_newest(), self._room * _TARGET
        places = range(min(current.stubbed_to, newest), newest + 1)
        plan = self._first_within(target, places, lambda place: replace(current, stubbed_to=place))
        plan = self._with_summary(plan, newest, least_gain=1 if is_full else self._room * _LEAST_GAIN)
        if self._size(plan) <= self._room:
            return plan
        longest = max(len(message.text) for message in self._messages[newest - 1 :])
        lengths = range(max(longest, SHORT_RESULT_CHARS), SHORT_RESULT_CHARS - 1, -1)
        return self._first_within(self._room, lengths, lambda length: self._cut(plan, length))

    def _with_summary(self, plan: Compacted, newest: int, least_gain: float) -> Compacted:
        # The newest results will be stubs themselves by the next time, so their size is no reason for a summary.
        lean, target = self._cut(plan, SHORT_RESULT_CHARS), self._room * _TARGET
        # A summary ends before a reply or a user's message, so a call is never parted from its result.
        ends = [place for place in range(max(plan.summarized_to, 1) + 1, newest + 1) if not self._is_result(place)]
        if self._size(lean) <= target or not ends:
            return plan
        filler = "." * _summary_chars(self._room)
        chosen = self._first_within(target, ends, lambda end: replace(lean, summarized_to=end, summary=filler))
        if self._size(lean) - self._size(chosen) < least_gain:
            return plan
        return replace(plan, summarized_to=chosen.summarized_to, summary=filler)

    def _start_of_newest(self) -> int:
        """Finds where the part that the model has not answered yet begins."""
        replies = (place for place in reversed(range(len(self._messages))) if self._messages[place].role == "assistant")
        place = next(replies, 0)
        if not self._messages[place].parts_of(ToolCall):
            return place + 1
        # Arguments cannot be cut, so a call that is too large by itself can only go into the summary.
        return place if _tokens_in(self._messages[place]) < self._room * _TARGET else len(self._messages)

    def _first_within(self, limit: float, choices: Sequence[int], make: Callable[[int], Compacted]) -> Compacted:
        """Gives the first choice that fits, or else the last. Each makes the request no longer than the one before."""
        index = bisect_left(choices, True, key=lambda choice: self._size(make(choice)) <= limit)
        return make(choices[min(index, len(choices) - 1)])

    def _cut(self, plan: Compacted, length: int) -> Compacted:
        return replace(plan, cut_to=len(self._messages), cut_chars=length)

    def _is_result(self, place: int) -> bool:
        return place < len(self._messages) and self._messages[place].role == "tool"

    def _size(self, plan: Compacted) -> int:
        return self._tokens(self._conversation.shortened(plan))


def _nothing(window: int) -> Compacted:
    return Compacted(address="", turn=0, after="", window=window)


def _reach(event: Compacted) -> int:
    return max(event.summarized_to, event.stubbed_to, event.cut_to)


def _summary_chars(room: int) -> int:
    return min(int(room * _SUMMARY), _LONGEST_SUMMARY_TOKENS) * _BYTES_IN_A_TOKEN


def _tokens_in(message: Message) -> int:
    tokens = _TOKENS_AROUND_A_MESSAGE
    for part in message.parts:
        if isinstance(part, Text | ToolResult):
            tokens += _tokens_in_text(part.text)
        elif isinstance(part, ToolCall):
            tokens += _tokens_in_text(part.id + part.name + part.arguments)
        elif isinstance(part, Attachment):
            tokens += _TOKENS_IN_AN_ATTACHMENT
    return tokens


def _tokens_in_text(text: str) -> int:
    size = len(text) if text.isascii() else len(text.encode(errors="replace"))
    return size // _BYTES_IN_A_TOKEN
