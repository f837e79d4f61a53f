"""How models, and the ways to get one, are described on the command line and in the console."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from flowdeck.engine.api.models import Finding, Inventory, UsableModel

LOCAL_STARTS = (
    ("Ollama", "ollama serve, then: ollama pull llama3.2"),
    ("llama.cpp", "llama-server -m MODEL.gguf --jinja"),
    ("LM Studio", "lms server start"),
)
_MARKS = {True: "✓", False: "✗", None: "–"}


def window_of(model: "UsableModel") -> str:
    window = model.context_window
    if window is None:
        return "?"
    if window >= 1_000_000:
        return f"{window / 1e6:.1f}".removesuffix(".0") + "M"
    # Windows such as 8,192 are known by their multiple of 1,024.
    return f"{window // (1_024 if window % 1_000 else 1_000)}k" if window >= 1_024 else str(window)


def price_of(model: "UsableModel") -> str:
    """Gives the price of a million tokens in and out."""
    if model.input_price is None or model.output_price is None:
        return "price unknown"
    return f"${model.input_price:g} / ${model.output_price:g}"


def ailing_servers(inventory: "Inventory") -> list[str]:
    """Says what is wrong with each server that answers and yet has no model to offer."""
    return [
        f"{server.title} at {server.address}: {server.problem}."
        for server in inventory.servers
        if server.answers and server.problem
    ]


def finding_lines(finding: "Finding") -> list[str]:
    line = f"{_MARKS[finding.ok]} {finding.title}: {finding.detail}"
    return [line, f"  {finding.fix}"] if finding.fix else [line]
