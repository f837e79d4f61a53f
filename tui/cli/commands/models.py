"""Finding and trying models."""

from typing import Annotated

from typer import Option

from flowdeck.tui.cli.parameters import Json


def models(
    test: Annotated[
        str | None,
        Option("--test", metavar="MODEL", help="Try a streamed reply, a tool turn and structured output on it."),
    ] = None,
    every: Annotated[bool, Option("--all", help="List every model of each provider, not only the newest.")] = False,
    as_json: Json = False,
) -> int:
    """List the models that can be used here, or try one.

    It looks for keys, and asks local servers such as Ollama for their models.

    \b
    Examples:
      flowdeck models
      flowdeck models --test ollama/llama3.2
    """
    from flowdeck.tui.cli import model_reports

    if test is not None:
        return model_reports.report_trial(test.strip(), as_json=as_json)
    return model_reports.report_inventory(every=every, as_json=as_json)
