"""An eval of two models and two prompts, for pictures and tests of the grid. Its models are scripted."""

import csv
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch
from zlib import crc32

from flowdeck.engine.api.eval_types import EvalRequest
from tests.support.model_server import Answer, ModelServer, Refusal, Request

_TICKETS = {
    "I was charged twice": "billing",
    "The export stops at 99%": "technical",
    "Locked out after a reset": "accounts",
    "Where is my refund?": "billing",
    "Sync misses renamed files": "technical",
    "Please delete my data": "accounts",
    "The invoice lacks our VAT number": "billing",
    "Webhooks answer with 500": "technical",
    "Two-step codes never arrive": "accounts",
    "My card was declined": "billing",
    "Search has become slow": "technical",
    "Move my seat to a colleague": "accounts",
}
_ENDINGS = ("", " (second time)", " (urgent)", ", please help", " since Monday")
_FLOW = """\
name: Tickets
steps:
  - name: sort
    action: "Name the team for this ticket. Be {{style}}.\\n{{input}}"
"""
# By model and style: how many answers of 100 are wrong, and the tokens of a reply.
_HABITS = {
    ("small", "quick"): (36, 4),
    ("small", "careful"): (16, 420),
    ("large", "quick"): (26, 4),
    ("large", "careful"): (8, 160),
}
_PROMPT_TOKENS = 900
_DOLLARS_A_TOKEN = {"small": 3e-7, "large": 3e-6}


def sample_request(folder: Path, rows: int = 60) -> EvalRequest:
    """Writes sort-tickets.yaml and cases.csv into the folder."""
    (folder / "sort-tickets.yaml").write_text(_FLOW, encoding="utf-8")
    cases = [(ticket + ending, team) for ending in _ENDINGS for ticket, team in _TICKETS.items()]
    cases += [(f"{ticket} #{number}", team) for number in range(rows // len(cases)) for ticket, team in cases]
    with (folder / "cases.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("input", "team"), *cases[:rows]])
    models = ["openai/small", "openai/large"]
    return EvalRequest(data="cases.csv", expect="team", models=models, variables={"style": ["quick", "careful"]})


def sort_ticket(request: Request, seconds_a_token: float = 0) -> Answer | Refusal:
    model, style = request.body["model"], "careful" if "Be careful" in request.prompt else "quick"
    ticket, team = next(entry for entry in _TICKETS.items() if entry[0] in request.prompt)
    if (model, style) == ("small", "careful") and request.prompt.endswith("refund?"):
        return Refusal(400, "The request was flagged by the content filter.")
    wrong, tokens = _HABITS[model, style]
    # Hard tickets are hard for every model, and some luck is each one's own.
    luck = (
        crc32(request.prompt[request.prompt.index(ticket) :].encode()) + crc32(f"{model}{style}{ticket}".encode()) % 30
    ) % 100
    if luck < wrong:
        team = "billing" if team == "accounts" else "accounts"
    cost = (_PROMPT_TOKENS + 4 * tokens) * _DOLLARS_A_TOKEN[model]
    usage = {"prompt_tokens": _PROMPT_TOKENS, "completion_tokens": tokens, "cost": cost}
    return Answer(team, usage=usage, delay=seconds_a_token * (tokens + 200))


@contextmanager
def scripted_models(seconds_a_token: float = 0.001) -> Iterator[None]:
    with ModelServer() as server, patch.dict(os.environ, OPENAI_BASE_URL=server.url, OPENAI_API_KEY="scripted-model"):
        server.script(lambda request: sort_ticket(request, seconds_a_token))
        yield
