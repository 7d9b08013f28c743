"""What the tests of changes ask about a caller's runs."""

import json


def latest(caller):
    return caller.events("start")[0]["run"]


def counts(box, script):
    status = box.caller.home / "status.json"
    result = box.caller.agentbox("run", *box.flags, "--status", status, "--", "bash", "-ec", script)
    assert result.ok, result
    return tuple(json.loads(status.read_text())[key] for key in ("changed", "held"))


def stored_bytes(caller):
    return int(caller.shell(f"du -sb {caller.state}").split()[0])
