"""A small outside agent, which speaks ACP with the standard library alone: `python acp_agent.py NAME`.

NAME.json, in its folder, lists what it does at each prompt; the last entry repeats. It logs what it is sent and what it
does to NAME.log, which is also its memory of its sessions. Like a real agent it never asks again after a load.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

NAME = sys.argv[1]
SCRIPT = json.loads(Path(f"{NAME}.json").read_text())
LOG = Path(f"{NAME}.log")
OPTIONS = [
    {"optionId": f"id-{kind}", "name": kind, "kind": kind} for kind in ("allow_always", "allow_once", "reject_once")
]


class CancelledError(Exception):
    pass


def log(**entry):
    with LOG.open("a") as file:
        file.write(json.dumps(entry) + "\n")


def logged(key):
    entries = map(json.loads, LOG.read_text().splitlines())
    return [entry[key] for entry in entries if key in entry]


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def update(kind, /, **fields):
    send(method="session/update", params={"sessionId": "s", "update": {"sessionUpdate": kind, **fields}})


def receive():
    line = sys.stdin.readline()
    if not line:
        sys.exit()
    message = json.loads(line)
    if message.get("method") == "session/cancel":
        log(cancelled=True)
        raise CancelledError
    return message


def call_tool(step, act, **call):
    call["toolCallId"] = call_id = f"call-{time.time_ns()}"
    if step.get("unasked"):
        output = act()
        return update("tool_call", **call, status="completed", rawOutput=output)
    update("tool_call", **call, status="pending")
    params = {"sessionId": "s", "toolCall": {"toolCallId": call_id}, "options": OPTIONS}
    send(id=call_id, method="session/request_permission", params=params)
    chosen = receive()["result"]["outcome"].get("optionId")
    log(chosen=chosen)
    if chosen != "id-allow_once":
        return update("tool_call_update", toolCallId=call_id, status="failed")
    content = [{"type": "content", "content": {"type": "text", "text": act() or ""}}]
    return update("tool_call_update", toolCallId=call_id, status="completed", content=content)


def edit(step):
    path, old, new = Path(step["edit"]).absolute(), step.get("old"), step["new"]

    def act():
        path.write_text(path.read_text().replace(old, new) if old else new)

    diff = {"type": "diff", "path": str(path), "oldText": old, "newText": new}
    call_tool(step, act, title="Edit", kind="edit", content=[diff])


def run(step):
    def act():
        return subprocess.run(step["run"], shell=True, capture_output=True, text=True, check=False).stdout

    call_tool(step, act, title="Run", kind="execute", rawInput={"command": ["bash", "-lc", step["run"]]})


def work(steps):
    result = {"stopReason": "end_turn"}
    for step in steps:
        if isinstance(step, str):
            update("agent_message_chunk", content={"type": "text", "text": step})
        elif "think" in step:
            update("agent_thought_chunk", content={"type": "text", "text": step["think"]})
        elif "plan" in step:
            update("plan", entries=[{"content": text, "priority": "low", "status": "pending"} for text in step["plan"]])
        elif "edit" in step:
            edit(step)
        elif "run" in step:
            run(step)
        elif "cost" in step:
            update("usage_update", used=1, size=9, cost={"amount": step["cost"], "currency": "USD"})
        elif "result" in step:
            result |= step["result"]
        elif "write" in step:
            print(step["write"], flush=True)
        elif "exit" in step:
            sys.exit(step["exit"])
        elif "hang" in step:
            child = subprocess.Popen(["sleep", "300"], start_new_session=True, stdout=subprocess.DEVNULL)
            log(pid=child.pid)
            log(hanging=True)
            receive()
    return result


def answer(method, params):
    if method == "initialize":
        return {"protocolVersion": 1, "agentCapabilities": {"loadSession": SCRIPT.get("loads", True)}}
    if method == "session/new":
        log(new=params)
        return {"sessionId": f"session-{len(logged('new'))}"}
    if method == "session/load":
        log(loaded=params["sessionId"])
        update("agent_message_chunk", content={"type": "text", "text": "a replay of old text"})
        return None
    log(prompt=params["prompt"][0]["text"])
    prompts = SCRIPT["prompts"]
    try:
        return work(prompts[min(len(logged("prompt")), len(prompts)) - 1])
    except CancelledError:
        return {"stopReason": "cancelled"}


log(pid=os.getpid(), token=os.environ.get("AGENT_TOKEN"))
while True:
    request = receive()
    if request.get("method") in SCRIPT.get("errors", {}):
        print("no credentials were found", file=sys.stderr, flush=True)
        send(id=request["id"], error=SCRIPT["errors"][request["method"]])
    elif "method" in request and "id" in request:
        send(id=request["id"], result=answer(request["method"], request["params"]))
