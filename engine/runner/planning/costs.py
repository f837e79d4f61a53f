"""Estimates what a rerun's model calls would cost, from what the earlier run's calls took."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from flowdeck.engine.flow.agents import LLM
from flowdeck.engine.journal.events import Usage
from flowdeck.engine.journal.nodes import Attempt, Node
from flowdeck.engine.journal.view import RunView
from flowdeck.engine.models.base import ModelRequest
from flowdeck.engine.models.endpoints import locate
from flowdeck.engine.models.exchange import estimate_tokens
from flowdeck.engine.models.prices import Tokens, cost_of

# For a run that has made no call to go by.
_USUAL_CALL = Usage(calls=1, input_tokens=1_000, output_tokens=500)
# How much shorter or longer a new reply is taken to be than the earlier one.
_SHORTER, _LONGER = 0.5, 1.5


@dataclass(frozen=True, slots=True)
class Estimate:
    """US dollars for the calls that have a price."""

    calls: int = 0
    low: float = 0
    high: float = 0
    # The models of the others.
    unpriced: frozenset[str] = frozenset()

    def __add__(self, other: "Estimate") -> "Estimate":
        return Estimate(
            self.calls + other.calls, self.low + other.low, self.high + other.high, self.unpriced | other.unpriced
        )

    def __mul__(self, times: int) -> "Estimate":
        return Estimate(self.calls * times, self.low * times, self.high * times, self.unpriced) if times else FREE


FREE = Estimate()


class Costs:
    def __init__(self, earlier: Iterable[RunView], environment: Mapping[str, str], *, is_free: bool) -> None:
        """A rehearsal `is_free`."""
        self._environment, self._is_free = environment, is_free
        total = sum((view.root.usage + view.root.saved for view in earlier), Usage())
        self._usual = _mean(total) if total.tokens else _USUAL_CALL

    def of_call(self, request: ModelRequest, before: tuple[Node, Attempt] | None) -> Estimate:
        """`before` is the call that the earlier run made in its place."""
        sent = estimate_tokens(request, 0).input
        usage = before[1].ended.usage if before and before[1].ended else None
        if not (before and usage and usage.tokens):
            return self._priced(request.llm, self._usual, sent)
        was_sent = estimate_tokens(replace(request, messages=before[0].messages_of(before[1])), 0).input
        reply = before[1].model_reply
        is_same_model = reply is not None and reply["model"] == request.llm.model
        return self._priced(request.llm, usage, math.ceil(usage.input_tokens * sent / was_sent), is_same_model)

    def of_unseen(self, llm: LLM, before: Node | None = None) -> Estimate:
        """Estimates the calls of a step whose prompt is not known, by what it took `before` or else as one call."""
        usage = before.usage + before.saved if before else Usage()
        each = _mean(usage) if usage.tokens else self._usual
        return self._priced(llm, each, each.input_tokens) * max(usage.calls, 1)

    def of_outside_agent(self, name: str, before: Usage | None) -> Estimate:
        if self._is_free:
            return Estimate(1)
        return _as_before(before) or Estimate(1, unpriced=frozenset([name]))

    def _priced(self, llm: LLM, like: Usage, sent: int, is_same_model: bool = False) -> Estimate:
        if self._is_free:
            return Estimate(1)
        most = llm.max_tokens or math.inf
        shorter, longer = (math.ceil(min(like.output_tokens * share, most)) for share in (_SHORTER, _LONGER))
        fewest = min(sent, like.input_tokens)
        entry = locate(llm, self._environment).entry
        low = cost_of(Tokens(fewest, shorter, min(like.cached_tokens, fewest)), entry, llm.prices)
        high = cost_of(Tokens(max(sent, like.input_tokens), longer), entry, llm.prices)
        if low is not None and high is not None:
            return Estimate(1, low, high)
        # Some providers report the cost of a model that the table lacks.
        return (_as_before(like) if is_same_model else None) or Estimate(1, unpriced=frozenset([str(llm.model)]))


def _as_before(usage: Usage | None) -> Estimate | None:
    return Estimate(1, usage.cost * _SHORTER, usage.cost * _LONGER) if usage and usage.cost else None


def _mean(usage: Usage) -> Usage:
    calls = max(usage.calls, 1)
    return Usage(calls=1, input_tokens=usage.input_tokens // calls, output_tokens=usage.output_tokens // calls)
