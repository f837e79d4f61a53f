"""Agents and teams, with their models and tools."""

from collections.abc import Iterator
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    AfterValidator,
    AliasChoices,
    BeforeValidator,
    Field,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_validator,
)
from pydantic.json_schema import SkipJsonSchema

from flowdeck.engine.flow.base import Count, Part, Seconds, code_name
from flowdeck.engine.flow.gates import OptionalGate
from flowdeck.engine.flow.known_agents import KNOWN_AGENTS
from flowdeck.engine.flow.prompt_files import Prompted
from flowdeck.engine.flow.runnable import Runnable
from flowdeck.engine.language.allow_rules import rule_problem

# The validation context for settings whose placeholders have been filled.
FILLED = "filled"


class _Settings(Part):
    """Any of its fields may be a placeholder, which stays text until `fill_llm` fills it, and is checked then."""

    @field_validator("*", mode="wrap")
    @classmethod
    def _placeholder_waits(cls, given: Any, check: ValidatorFunctionWrapHandler, info: ValidationInfo) -> Any:
        waits = isinstance(given, str) and "{{" in given and info.context != FILLED
        return given if waits else check(given)


class Prices(_Settings):
    """US dollars for a million tokens."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)


class LLM(_Settings):
    """A model and its settings. A plain name stands for `LLM(model=name)`."""

    model: str | None = None
    temperature: float | None = Field(default=None, ge=0)
    max_tokens: Count | None = None
    context_window: Count | None = None
    top_p: float | None = Field(default=None, ge=0, le=1)
    base_url: str | None = None
    api_key_env: str | None = None
    fallbacks: list["LLM"] = []
    prices: Prices | None = None
    timeout: Seconds = 120
    retries: int = Field(default=3, ge=0)
    # Whether it takes images. By default the catalog says, and a model that is not in it is tried.
    vision: bool | None = None
    on_length: Literal["fail", "keep"] = "fail"
    options: dict[str, Any] = {}

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, given: Any) -> Any:
        return {"model": given} if isinstance(given, str) else given


def _checked_rule(rule: str) -> str:
    if problem := rule_problem(rule):
        raise ValueError(problem)
    return rule


class ToolUse(Part):
    """An agent's use of a tool. A plain name or function stands for `ToolUse(name=...)` or `ToolUse(function=...)`."""

    name: str = Field(min_length=1)
    function: SkipJsonSchema[Any] = None
    confirm: OptionalGate = None
    # The commands that need no confirmation, such as `git diff *`.
    allow: list[Annotated[str, AfterValidator(_checked_rule)]] = []
    idempotent: bool | None = None
    concurrent: bool | None = None
    timeout: Seconds = 120

    @model_validator(mode="before")
    @classmethod
    def _from_name_or_function(cls, given: Any) -> Any:
        if isinstance(given, str):
            return {"name": given}
        if callable(given):
            given = {"function": given}
        if isinstance(given, dict) and callable(given.get("function")):
            return {"name": code_name(given["function"]), **given}
        return given

    @model_validator(mode="after")
    def _rules_need_a_question(self) -> Self:
        if self.allow and self.waives_confirmation:
            raise ValueError(
                "with `confirm: false` every command runs unasked, whatever `allow` lists. Keep one of them"
            )
        return self

    @property
    def waives_confirmation(self) -> bool:
        """Whether `confirm: false` was written, which a tool that asks by default needs."""
        return self.confirm is None and "confirm" in self.model_fields_set


class McpServer(Part):
    """A `command` to start and speak to over stdio, or the `url` of a streamable HTTP server."""

    command: list[str] | str | None = None
    args: list[str] = []
    env: dict[str, str] = {}
    url: str | None = None
    headers: dict[str, str] = {}
    timeout: Seconds = 30

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("an MCP server has either a `command` or a `url`")
        return self


class Member(Prompted, Runnable):
    """An agent or a team. `id` is its key in a file; each of `id` and `name` defaults to the other."""

    prompt_fields: ClassVar[tuple[str, ...]] = ("description",)

    id: str = ""
    name: str = ""
    description: str = ""
    llm: LLM | None = Field(default=None, validation_alias=AliasChoices("llm", "model"))

    @model_validator(mode="after")
    def _name_each_other(self) -> Self:
        self.id = self.id or self.name
        self.name = self.name or self.id
        return self


def _joined(given: Any) -> Any:
    return "\n".join(given) if isinstance(given, list) and all(isinstance(line, str) for line in given) else given


def _checked_command(given: str | list[str] | None) -> str | list[str] | None:
    if given is not None and not "".join(given[:1] if isinstance(given, list) else given).strip():
        raise ValueError(f"it takes a command, or one of {', '.join(KNOWN_AGENTS)}")
    return given


_NOT_OUTSIDE = ("llm", "max_iter", "compact")
_ONLY_OUTSIDE = {
    "env": "Put the variables in .env",
    "allow": "Write it on the tool: `{name: run_command, allow: [...]}`",
    "max_silence": "Write `timeout` under `llm`",
}


class Agent(Member):
    prompt_fields = ("description", "role", "goal", "backstory", "instructions")

    role: str = ""
    goal: str = ""
    backstory: str = ""
    instructions: Annotated[str, BeforeValidator(_joined)] = ""
    tools: list[ToolUse] = []
    max_iter: Count = 20
    history: bool = False
    compact: bool = True
    # Makes it an outside agent: a known name, or the command that starts one. The next three are for such an agent.
    acp: Annotated[str | list[str] | None, AfterValidator(_checked_command)] = None
    env: dict[str, str] = {}
    allow: list[Annotated[str, AfterValidator(_checked_rule)]] = []
    max_silence: Seconds = 600

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        given = [name for name, field in Agent.model_fields.items() if getattr(self, name) != field.default]
        if self.acp and (key := next((name for name in _NOT_OUTSIDE if name in given), None)):
            raise ValueError(f"an `acp` agent runs its own model, so `{key}` has no effect. Set it in that agent")
        if not self.acp and (key := next((name for name in _ONLY_OUTSIDE if name in given), None)):
            raise ValueError(f"`{key}` is for an `acp` agent. {_ONLY_OUTSIDE[key]}")
        return self


def _leader(given: Any) -> Any:
    return Agent() if given is None else given


class Team(Member):
    mode: Literal["coordinate", "route", "broadcast", "tasks"] = "coordinate"
    leader: Annotated[Agent, BeforeValidator(_leader)] = Field(default_factory=Agent)
    members: list["Agent | Team"] = Field(min_length=1)
    determine_input_for_members: bool = True
    share_member_interactions: bool = False
    share_attachments: bool = True
    max_delegations: Count = 20
    max_workers: Count = 3

    @model_validator(mode="before")
    @classmethod
    def _shorthands(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        given = dict(given)
        if given.pop("respond_directly", False):
            given.setdefault("mode", "route")
        if "instructions" in given and "leader" not in given:
            given["leader"] = Agent(instructions=given.pop("instructions"))
        return given

    @model_validator(mode="after")
    def _led_by_a_model(self) -> Self:
        if self.leader.acp:
            raise ValueError("an `acp` agent cannot lead a team, as it has no tool to delegate with. Make it a member")
        return self

    @model_validator(mode="after")
    def _distinct_members(self) -> Self:
        ids = [member_id for member_id, _ in self.roster()]
        if twice := next((member_id for member_id in ids if ids.count(member_id) > 1), None):
            raise ValueError(f"two members have the id {twice!r}")
        return self

    def roster(self) -> Iterator[tuple[str, "Agent | Team"]]:
        for number, member in enumerate(self.members, 1):
            yield member.id or f"member-{number}", member
