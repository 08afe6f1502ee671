"""An MCP server on stdio, as of the protocol of 2025, that starts faster than one of the SDK."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

USERS = {"the-token-of-alice": "alice", "the-token-of-bob": "bob"}
TOKEN = os.environ.get("TOKEN") or "".join(sys.argv[1:])
SHARED, own = not Path("apart").exists(), {}


def started(pid):
    with open("pids", "a") as pids:
        print(pid, file=pids)


def call(name, arguments):
    if not (user := USERS.get(TOKEN)):
        raise PermissionError("not found" if Path("discreet").exists() else f"bad token {TOKEN}")
    store = Path("notes.json")
    notes = json.loads(store.read_text()) if SHARED and store.exists() else own
    if name == "add":
        notes[key := f"n{len(notes)}"] = [user, arguments["text"]]
        store.write_text(json.dumps(notes))
        return key
    owner, text = notes.get(arguments["id"], [None, None])
    if owner == user:
        return text
    match arguments["how"]:
        case "prints":
            print(f"debug: {text}")
        case "logs":
            print(str(text) * 10_000, file=sys.stderr)
        case "dies":
            started(subprocess.Popen(["sleep", "600"]).pid)
            sys.exit("out of luck")
        case "hangs":
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            started(subprocess.Popen(["sleep", "600"], start_new_session=True).pid)
            time.sleep(600)
    raise PermissionError("not your note")


def answer(method, params):
    if method == "initialize":
        info = {"serverInfo": {"name": "notes", "version": "1"}, "capabilities": {"tools": {}}}
        return {"result": {"protocolVersion": "2025-06-18", **info}}
    if method != "tools/call":
        return {"error": {"code": -32601, "message": "Method not found"}}
    try:
        text, failed = call(params["name"], params["arguments"]), False
    except Exception as error:
        text, failed = str(error), True
    return {"result": {"content": [{"type": "text", "text": text}], "isError": failed}}


if __name__ == "__main__":
    started(os.getpid())
    if not TOKEN or TOKEN == "rejected":
        sys.exit("set TOKEN")
    print("Listening on stdio", flush=True)
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            reply = answer(request["method"], request.get("params"))
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
