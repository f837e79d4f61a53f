"""Answering from a browser: the server, and the tokens that people sign in with."""

from typing import Annotated

from typer import Argument, Option

from flowdeck.tui.cli import exit_codes
from flowdeck.tui.cli.parameters import open_client
from flowdeck.tui.cli.streams import say, write_data


def serve(
    host: Annotated[str, Option("--host", metavar="ADDRESS", help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option("--port", metavar="N", min=0, max=65535, help="0 takes any free port.")] = 8750,
) -> int:
    """Let people answer reviews in a browser, or over HTTP.

    Each needs a token from `flowdeck token`. Behind a proxy, set FLOWDECK_URL to the public address.

    \b
    Examples:
      flowdeck serve
      FLOWDECK_URL=https://flows.example.com flowdeck serve --port 8750
    """
    from flowdeck.tui.web.server import serve_until_stopped

    serve_until_stopped(host, port, report=say)
    return exit_codes.OK


def token(
    name: Annotated[str, Argument(metavar="NAME", help="Who it is for. Their answers are recorded under this name.")],
    revoke: Annotated[bool, Option("--revoke", help="End their token, and sign them out everywhere.")] = False,
) -> int:
    """Print a new token for `flowdeck serve`, or revoke one.

    A person has one token, so a new one ends the one before.

    \b
    Examples:
      flowdeck token ada
      flowdeck token ada --revoke
    """
    with open_client() as client:
        if revoke:
            client.tokens.revoke(name)
            say(f"Revoked the token of {name}.")
            return exit_codes.OK
        had_one = name in client.tokens.names()
        write_data(client.tokens.issue(name))
    say(
        f"This is the token of {name}. It is not shown again"
        + (", and their earlier one has ended." if had_one else ".")
    )
    return exit_codes.OK
