"""An MCP server of the older protocol, written out so that it starts quickly and can misbehave."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

PAGES = {None: (["echo", "read_file", "notes.list"], "more"), "more": (["die", "hang", "where", "picture"], None)}
if sys.argv[1:]:
    PAGES = {None: (sys.argv[1:], None)}


def call(name, arguments):
    if name == "die":
        sys.exit("out of cheese")
    if name == "hang":
        Path("hanging").touch()
        time.sleep(600)
    if name == "picture":
        return {"type": "image", "data": "AAAA", "mimeType": "image/png"}
    said = [Path.cwd().name, os.getenv("GREETING"), os.getenv("OPENAI_API_KEY")] if name == "where" else arguments
    return {"type": "text", "text": f"{name}: {json.dumps(said)}"}


def report_progress(token):
    for done in (1, 2):
        progress = {"progressToken": token, "progress": done, "total": 2, "message": "indexing"}
        print(json.dumps({"jsonrpc": "2.0", "method": "notifications/progress", "params": progress}), flush=True)
    while not Path("heard").exists():
        time.sleep(0.01)


def answer(method, params):
    if method == "initialize":
        about = {"name": "unruly", "version": "1"}
        return {"result": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about}}
    if method == "tools/list":
        names, cursor = PAGES[params.get("cursor")]
        tools = [{"name": name, "inputSchema": {"type": "object"}} for name in names]
        return {"result": {"tools": tools, "nextCursor": cursor}}
    if method == "tools/call":
        if params["name"] == "slow":
            report_progress(params["_meta"]["progressToken"])
        return {"result": {"content": [call(params["name"], params.get("arguments"))]}}
    return {"error": {"code": -32601, "message": "no such method"}}


child = subprocess.Popen(["sleep", "600"], stdin=subprocess.DEVNULL)
with Path("pids").open("a") as pids:
    print(os.getpid(), child.pid, file=pids)
print("a banner that is not JSON", flush=True)
print("chatter on stderr", file=sys.stderr, flush=True)
for line in sys.stdin:
    if "id" in (request := json.loads(line)):
        reply = answer(request["method"], request.get("params") or {})
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
