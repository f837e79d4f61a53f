"""What follows a failed model call. It depends only on the recorded failures, so a replay picks up where it was."""

import random
from dataclasses import dataclass, field

from flowdeck.engine.flow.agents import LLM
from flowdeck.engine.journal.events import EffectEnded
from flowdeck.engine.models.base import FALLBACK_FAULTS, TRANSIENT_FAULTS
from flowdeck.engine.models.choice import with_fallbacks

_REPAIRS = 2
_FIRST_BACKOFF_SECONDS = {"rate_limit": 1.0, "overloaded": 0.5, "unavailable": 0.5, "cut": 0.5}
_LONGEST_BACKOFF_SECONDS = 30
# With no `retries` written and no fallback left: as many as it takes for the waits to span a minute.
_PATIENT_RETRIES = {"rate_limit": 6, "overloaded": 7}
# A call that was cancelled half-way is on record for its cost, and is no failure of the model's.
DROPPED = "dropped"


@dataclass
class _Model:
    llm: LLM
    failures: list[EffectEnded] = field(default_factory=list)

    @property
    def transient_faults(self) -> int:
        return sum(failure.fault in TRANSIENT_FAULTS for failure in self.failures)


class Retries:
    def __init__(self, llm: LLM, failures: list[EffectEnded]) -> None:
        self._models = [_Model(each) for each in with_fallbacks(llm)]
        self._left = list(self._models)
        self._repairs = 0
        # The last reply that did not fit its schema, or that was a tool call written as text.
        self.misfit: EffectEnded | None = None
        self.had_empty_reply = False
        for failure in failures:
            self.add(failure)

    @property
    def next_model(self) -> LLM | None:
        return self._left[0].llm if self._left else None

    @property
    def number(self) -> int:
        """Which retry of the next model this would be; 0 for its first try."""
        return self._left[0].transient_faults if self._left else 0

    @property
    def allowed(self) -> int:
        """How many retries the next model gets, going by its latest failure."""
        model = self._left[0]
        if "retries" in model.llm.model_fields_set or len(self._left) > 1 or not model.failures:
            return model.llm.retries
        return _PATIENT_RETRIES.get(model.failures[-1].fault, model.llm.retries)

    def add(self, failure: EffectEnded) -> None:
        if not self._left or failure.fault == DROPPED:
            return
        (model := self._left[0]).failures.append(failure)
        self.had_empty_reply |= failure.fault == "empty"
        if failure.fault == "invalid" and self._repairs < _REPAIRS:
            self.misfit, self._repairs = failure, self._repairs + 1
        elif failure.fault not in (*TRANSIENT_FAULTS, *FALLBACK_FAULTS):
            self._left.clear()
        elif failure.fault in FALLBACK_FAULTS or model.transient_faults > self.allowed:
            del self._left[0]

    def backoff(self, fault: str) -> float:
        """Seconds. The random part keeps branches that failed together from coming back together."""
        doubled = _FIRST_BACKOFF_SECONDS.get(fault, 0) * 2.0 ** min(max(self.number - 1, 0), 10)
        return min(doubled, _LONGEST_BACKOFF_SECONDS) * random.uniform(1, 1.2)

    def account(self) -> str:
        """Why each model was given up."""
        tried = [model.failures for model in self._models if model.failures]
        reasons = (f"{each[-1].error}" + (f" (tried {len(each)} times)" if len(each) > 1 else "") for each in tried)
        return "; then its fallback ".join(reasons)
