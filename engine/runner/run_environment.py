"""Records what a run needs of its environment as it starts, and gives each later runner the same."""

import re
from pathlib import Path

import msgspec
from msgspec.structs import replace

from flowdeck.engine.base.ambient import applied
from flowdeck.engine.base.data import Data, as_text
from flowdeck.engine.base.environment import Environment, environment_in
from flowdeck.engine.base.errors import UsageError
from flowdeck.engine.base.key_references import KeyReferences, reference_to, variable_of
from flowdeck.engine.base.keys import KEY_MASK, Secrets
from flowdeck.engine.base.pins import Pins, pins_for
from flowdeck.engine.flow.agents import LLM
from flowdeck.engine.flow.flow import AgentFlow
from flowdeck.engine.flow.llm_placeholders import placeholders_in
from flowdeck.engine.journal import events as ev
from flowdeck.engine.journal.notes import PINS
from flowdeck.engine.models.choice import with_fallbacks
from flowdeck.engine.models.endpoints import locate
from flowdeck.engine.models.providers import PROVIDERS
from flowdeck.engine.runner.definitions import as_it_started, load_definition
from flowdeck.engine.runner.first_values import first_values, recorded_pins, require_first_values
from flowdeck.engine.store.writer import Journal

# `$NAME` and `${NAME}` in a command; `environ["NAME"]`, `environ.get("NAME")` and `getenv("NAME")` in Python.
_VARIABLE_READ = re.compile(r"""(?:\$\{?|(?:environ|env)(?:\[|\.get\()["']|getenv\(["'])([A-Z][A-Z0-9_]+)""")
# These differ from one terminal to the next as a matter of course.
_OF_THE_SESSION = re.compile(
    r"HOME|USER|LOGNAME|SHELL|SHLVL|TERM|LANG|PATH|(OLD)?PWD|TMPDIR|DISPLAY|EDITOR|COLUMNS|LINES|(LC|XDG|SSH|FLOWDECK)_.*"
)
# What says where a cloud's models are, in place of an address.
_CLOUD_PLACES = {
    "bedrock": ("AWS_REGION_NAME", "AWS_REGION", "AWS_DEFAULT_REGION", "AWS_BEDROCK_RUNTIME_ENDPOINT"),
    "sagemaker": ("AWS_REGION_NAME", "AWS_REGION", "AWS_DEFAULT_REGION"),
    "vertex_ai": ("VERTEXAI_PROJECT", "VERTEXAI_LOCATION"),
}


def ready_to_store(created: ev.RunCreated, flow: AgentFlow, llms: list[LLM], environment: Environment) -> ev.RunCreated:
    """Adds the run's pins, and puts a reference in place of each key that the person wrote."""
    keys, options = environment.secrets(created.key_names), created.options
    in_python = not created.definition.path or created.definition.path.endswith(".py")
    written = [_written_text(created), options.script, ascii(flow) if in_python and keys.names else ""]
    references = KeyReferences.for_written(written, keys)
    if references.texts and options.temporal:
        name = variable_of(next(iter(references.texts)))
        raise UsageError(
            f"The flow, its input or a variable holds the value of {name}, which is a key and is never stored, so a "
            f"worker could not be given it. Write ${name} in a command, or give that key another value."
        )
    keys.written = set(references.texts.values())
    pins: Pins = {}
    # A worker has an environment of its own, which nobody's terminal reaches.
    if not options.temporal:
        addresses = _address_names(llms, environment) if options.script is None else []
        read = _VARIABLE_READ.findall("\n".join(created.definition.files.values()))
        read = [name for name in read if not _OF_THE_SESSION.fullmatch(name)]
        pins = pins_for(environment, created.key_names, addresses, read)
    created = replace(created, plan=hide_in_plan(created.plan, keys), warnings=keys.hide(created.warnings))
    return replace(references.conceal(created), pins=pins, written_keys=references.checks())


def hide_in_plan(plan: ev.Plan, keys: Secrets) -> ev.Plan:
    if not keys.names:
        return plan
    return replace(plan, about=keys.hide(plan.about), children=[hide_in_plan(step, keys) for step in plan.children])


def given_again(earlier: ev.RunCreated, given: Data) -> Data:
    """Gives a rerun the earlier run's input and variables as they were written. Raises UsageError if it cannot."""
    keys = environment_in(Path(earlier.folder)).secrets(earlier.key_names)
    given = KeyReferences.recover(earlier.written_keys, keys).reveal(given)
    lost = _keys_referred_to(earlier, given)
    if lost or (earlier.pins is None and KEY_MASK in as_text(given)):
        raise UsageError(
            f"The run's input or a variable held the value that {' and '.join(lost) or 'a key'} had then, which is "
            "not stored. Give that text again, with --var input=TEXT or --var NAME=VALUE."
        )
    return given


def take_up(journal: Journal, flow: AgentFlow | None) -> tuple[AgentFlow, Environment]:
    """Gives the run's flow and its environment as they were at the start. Raises UsageError where they cannot be."""
    created = journal.view.created
    recorded, restored = recorded_pins(journal.view), first_values(journal.view)
    environment = restored.environment
    keys = environment.secrets(created.key_names)
    journal.use_keys(keys, KeyReferences.recover(created.written_keys, keys))
    view = journal.view
    if lost := _keys_referred_to(created, _written_text(view.created)):
        raise UsageError(
            f"The flow, its input or a variable holds the value that {' and '.join(lost)} had when the run started, "
            f"which is not stored. Set that value here, then: flowdeck resume {view.id}\n"
            f"Or start again from the flow's file: flowdeck rerun {view.id}"
        )
    try:
        with applied(environment):
            flow = flow or load_definition(view.id, view.created.definition)
    finally:
        # Not before the import, in which a Python flow may set them. They may also be why the import failed.
        require_first_values(view, restored)
    for text in restored.warnings:
        if text not in view.warnings:
            journal.emit(ev.Warned(address="", text=text))
    pins = pins_for(environment, created.key_names) | restored.pins
    if pins != recorded:
        journal.emit(ev.Noted(address="", topic=str(PINS), values=msgspec.to_builtins(pins)))
    return as_it_started(flow, view.created), environment


def _written_text(created: ev.RunCreated) -> Data:
    files = [created.definition.files, created.definition.prompts]
    return [*files, created.input, created.given_input, created.given_variables, created.variables]


def _keys_referred_to(created: ev.RunCreated, value: Data) -> list[str]:
    text = as_text(value) if created.written_keys else ""
    return sorted({variable_of(label) for label in created.written_keys if reference_to(label) in text})


def _address_names(llms: list[LLM], environment: Environment) -> list[str]:
    """Lists the variables that decide where these models' requests go, whether or not they are set."""
    names: list[str] = []
    if any(any(placeholders_in(llm)) for llm in llms):
        # Only the run will tell whose models these are.
        names += [name for provider in PROVIDERS.values() for name in provider.urls]
    known = [llm for llm in llms if not any(placeholders_in(llm))]
    for llm in (each for first in known for each in with_fallbacks(first) if not each.base_url):
        endpoint = locate(llm, environment)
        names += endpoint.about.urls or [f"{endpoint.provider.upper()}_API_BASE"]
        names += _CLOUD_PLACES.get(endpoint.provider, ())
    return names
