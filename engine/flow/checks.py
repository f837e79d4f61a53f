"""The entries of `verify`: what an agent's or a team's work must pass."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from flowdeck.engine.flow.agents import LLM
from flowdeck.engine.flow.base import CODE_REFERENCE, Code, Condition, Seconds, code_name
from flowdeck.engine.flow.prompt_files import Prompted
from flowdeck.engine.language.conditions import ConditionProtocol

CheckKind = Literal["shell", "judge", "condition", "function"]
CHECK_KINDS: tuple[CheckKind, ...] = ("shell", "judge", "condition", "function")


class Check(Prompted):
    """One of a command, a judge, a condition and a function. The last two may also be given alone."""

    prompt_fields = ("judge",)

    shell: Annotated[list[str], Field(min_length=1)] | Annotated[str, Field(min_length=1)] | None = None
    judge: str = ""
    condition: Condition | None = None
    function: Code | None = None
    name: str = ""
    # The judge's model.
    llm: LLM | None = None
    # A command that takes longer is ended, and the check has failed.
    timeout: Seconds | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_short_form(cls, given: Any) -> Any:
        if isinstance(given, str):
            return {key_for(given): given}
        if isinstance(given, ConditionProtocol):
            return {"condition": given}
        return {"function": given} if callable(given) else given

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if sum(bool(getattr(self, kind)) for kind in CHECK_KINDS) != 1:
            raise ValueError("a check is one of `shell`, `judge`, `condition` and `function`; list each on its own")
        if self.llm and not self.judge:
            raise ValueError("in a check, `llm` goes only with `judge`")
        if self.timeout and not self.shell:
            raise ValueError("in a check, `timeout` goes only with `shell`")
        return self

    @property
    def kind(self) -> CheckKind:
        return next((kind for kind in CHECK_KINDS if getattr(self, kind)), "judge")

    @property
    def title(self) -> str:
        """Its name in a run's tree, under which a test can also script it."""
        return self.name or (code_name(self.function) if self.function else self.kind)


def key_for(text: str) -> CheckKind:
    """Says what a check is that was written as text alone. Raises ValueError if that cannot be told."""
    if CODE_REFERENCE.fullmatch(text):
        return "function"
    if "{{" in text:
        return "condition"
    raise ValueError("say what this check is: write {shell: COMMAND}, or {judge: WHAT MUST HOLD}")


def as_list(given: Any) -> Any:
    return given if isinstance(given, list | tuple) else [given]


Checks = Annotated[list[Check], BeforeValidator(as_list)]
