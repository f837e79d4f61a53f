"""Keeps the search for local models away from the servers of whoever runs the tests."""

import socket
from functools import cache


@cache
def _closed_port():
    """Bound, so that no other program can take it, and never listening."""
    reserved = socket.socket()
    reserved.bind(("127.0.0.1", 0))
    return reserved


def nothing_to_find():
    """Gives variables under which no local server answers."""
    address = f"http://127.0.0.1:{_closed_port().getsockname()[1]}"
    # OLLAMA_API_BASE would win over OLLAMA_HOST, so this leaves a test free to set either.
    return {"OLLAMA_HOST": address, "LM_STUDIO_API_BASE": f"{address}/v1", "LLAMAFILE_API_BASE": f"{address}/v1"}
