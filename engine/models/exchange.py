"""One request to a model: what is sent, what comes back, and what it cost."""

import math
from dataclasses import replace

import msgspec

from flowdeck.engine.base.data import Data
from flowdeck.engine.journal.events import Usage
from flowdeck.engine.journal.messages import ToolCall
from flowdeck.engine.models import catalog
from flowdeck.engine.models.assembler import Assembler
from flowdeck.engine.models.attachments import fit_attachments, takes_images, tokens_of_images
from flowdeck.engine.models.base import ModelRequest, OnText, Reply
from flowdeck.engine.models.corrections import SCHEMA, Corrections
from flowdeck.engine.models.cut_prompts import seems_cut
from flowdeck.engine.models.endpoints import Endpoint
from flowdeck.engine.models.fitting import fit_messages, fit_output, fit_tools, name_for, seal_state
from flowdeck.engine.models.prices import Tokens, usage_of
from flowdeck.engine.models.protocols import ollama
from flowdeck.engine.models.protocols.base import Call, Reader
from flowdeck.engine.models.protocols.litellm_stream import LiteLLMReader
from flowdeck.engine.models.routes import LITELLM, PROTOCOLS
from flowdeck.engine.models.settings import choose_settings, written_settings
from flowdeck.engine.models.silence import Watch

_CHARS_PER_TOKEN = 4


def estimate_tokens(request: ModelRequest, characters_received: int) -> Tokens:
    sent = len(msgspec.json.encode([[message.as_chat() for message in request.messages], request.tools]))
    return Tokens(
        math.ceil(sent / _CHARS_PER_TOKEN) + tokens_of_images(request.messages),
        math.ceil(characters_received / _CHARS_PER_TOKEN),
    )


class Exchange:
    def __init__(
        self, request: ModelRequest, endpoint: Endpoint, route: str, corrections: Corrections, on_text: OnText
    ) -> None:
        if corrections.protocol and route == LITELLM:
            endpoint = replace(endpoint, asks_for_responses=True)
        elif corrections.protocol:
            route = corrections.protocol
        self.request, self.endpoint, self.route, self.corrections = request, endpoint, route, corrections
        self._warnings: list[str] = []
        self.call = self._fit()
        self.assembler = Assembler(on_text, request.on_progress)
        self.reader: Reader = (LiteLLMReader if route == LITELLM else PROTOCOLS[route].reader)(self.assembler)
        self.watch = Watch(request.llm, endpoint, self.assembler)

    @property
    def has_begun(self) -> bool:
        return bool(self.assembler.size or self.assembler.tokens)

    @property
    def chooses_context_size(self) -> bool:
        return (
            self.endpoint.provider == "ollama_chat"
            and self.route != "chat"
            and "num_ctx" not in self.request.llm.options
        )

    def reply(self) -> Reply:
        """Raises ModelError unless the reply ended well."""
        request, assembler = self.request, self.assembler
        text, reasoning, calls = assembler.finish(len(request.messages))
        names = {name_for(tool["function"]["name"], self.endpoint): tool["function"]["name"] for tool in request.tools}
        afresh = self.corrections.without_reasoning
        if assembler.tokens and seems_cut(self.call.messages, assembler.tokens.input):
            self._warn(
                f"read only {assembler.tokens.input:,} tokens of a longer prompt, so its server seems to have cut it "
                "and the answer may be wrong. Give the server a larger context, or send less."
            )
        return Reply(
            text=text,
            reasoning=reasoning,
            tool_calls=[ToolCall(call.id, names.get(call.name, call.name), call.arguments) for call in calls],
            truncated=assembler.truncated,
            usage=self.usage(),
            estimated=assembler.tokens is None,
            state=seal_state(self.reader.state(), request.llm, self.route, starts_afresh=afresh),
            route=self.route,
            warnings=self._warnings,
        )

    def usage(self) -> Usage:
        """Counts as the server did. What it has not counted is estimated from the length of the text."""
        assembler = self.assembler
        tokens = assembler.tokens or estimate_tokens(self.request, assembler.size)
        if not assembler.finish_reason and self.route == "messages":
            # Its first count is from before the reply.
            written = estimate_tokens(self.request, assembler.size).output
            tokens = msgspec.structs.replace(tokens, output=max(tokens.output, written))
        entry = self.endpoint.entry
        if not entry and self.endpoint.provider == "azure":
            # A deployment can have any name.
            entry = catalog.entry_for("azure", assembler.model) or catalog.entry_for("openai", assembler.model)
        return usage_of(tokens, entry, self.request.llm.prices, assembler.reported_cost)

    def _fit(self) -> Call:
        request, endpoint, corrections = self.request, self.endpoint, self.corrections
        schema = fit_output(request.schema, endpoint)
        if schema and SCHEMA in corrections.left_out:
            schema = None
            self._warn(
                "refused `response_format`, so the schema is only in the prompt. Replies are still checked against "
                "it. To have it enforced, name a model or a server that takes it."
            )
        if corrections.without_reasoning:
            self._warn(
                "refused its earlier reasoning, and went on without it. To keep it, leave an agent's tools and "
                "instructions as they are until its run has ended."
            )
        messages = fit_messages(
            request.messages, request.llm, endpoint, self.route, reasoning=not corrections.without_reasoning
        )
        sees = takes_images(request.llm, endpoint) and not corrections.without_images
        messages = fit_attachments(messages, endpoint, request.files, sees=sees, warn=self._warn)
        call = Call(
            endpoint, messages, fit_tools(request.tools, endpoint, self.route), schema, self._settings(), request.files
        )
        if self.chooses_context_size:
            call.settings["num_ctx"] = max(ollama.context_size(call), corrections.context_size)
        return call

    def _settings(self) -> dict[str, Data]:
        settings, dropped = choose_settings(self.request, self.endpoint, self.route)
        left_out = self.corrections.left_out
        dropped += [name for name in written_settings(self.request.llm) if name in left_out and name in settings]
        for name in dropped:
            self._warn(f"does not take `{name}`, so it was left out. Remove it from this model's settings.")
        if self.corrections.renames_limit and "max_tokens" in settings:
            settings["max_completion_tokens"] = settings.pop("max_tokens")
        return {name: value for name, value in settings.items() if name not in left_out}

    def _warn(self, what: str) -> None:
        self._warnings.append(f"{self.request.llm.model} {what}")
