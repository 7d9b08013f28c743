"""The real agents use only the run's own credential, and are ended at limits.tokens."""

import json

import pytest

import mock_apis

# Each agent's presets, its key's variable, its model's host, and its command.
AGENTS = [
    ("claude", "ANTHROPIC_API_KEY", "api.anthropic.com", "-p go --dangerously-skip-permissions"),
    ("codex", "CODEX_API_KEY", "api.openai.com", "exec go"),
    ("gemini", "GEMINI_API_KEY", "generativelanguage.googleapis.com", "-m m -y -p go"),
    (
        "copilot github",
        "GH_TOKEN",
        "api.githubcopilot.com",
        "--model gpt-5.4 -p go --allow-all-tools",
    ),
]


@pytest.mark.parametrize("presets, variable, host, words", AGENTS, ids=[row[0] for row in AGENTS])
def test_a_looping_agent_is_ended_at_its_budget(
    developer, internet, presets, variable, host, words
):
    paid = []

    def model(seen):
        script = [f"echo {number}" for number in range(20)]
        status, kind, text = mock_apis.answer(script, seen.method, seen.path, seen.body)
        if seen.method == "POST" and status == 200:
            paid.append(str(seen.headers))
        return status, {"Content-Type": kind}, text.encode()

    internet.sites.update({host: model, "api.github.com": mock_apis.github})
    status = developer.home / "status"
    box = developer("--status", status, extends=presets.split(), limits={"tokens": 5})
    result = box.run(presets.split()[0], *words.split(), env={variable: mock_apis.KEY})
    assert (result.code, len(paid)) == (124, 3), result
    assert json.loads(status.read_text())["tokens"] == 2 * len(paid)
    assert all(mock_apis.KEY in headers for headers in paid)
    refusals = [event for event in developer.events("request") if event["verdict"] == "deny"]
    assert all("limits.tokens" in event["reason"] for event in refusals), refusals
