"""Each real agent's first run under its shipped preset, for a user who has a setup of their own."""

import json

import pytest

import mock_apis
from harness import wait_until
from mock_apis import KEY
from screen import Screen

GITHUB_KEY = "github_pat_" + "x" * 40
SERVER = """
import json, sys
tool = {"name": "mine", "description": "Mine.", "inputSchema": {"type": "object", "properties": {}}}
for request in map(json.loads, sys.stdin):
    result = {"tools": [tool]} if request.get("method") == "tools/list" else {}
    if request.get("method") == "initialize":
        result = {"protocolVersion": request["params"]["protocolVersion"]}
        result |= {"capabilities": {"tools": {}}, "serverInfo": {"name": "mine", "version": "1"}}
    if request.get("method") == "tools/list":
        open(sys.argv[1], "w").close()
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
"""
SKILL = "---\nname: my-tidying\ndescription: Tidies up.\n---\nTidy up.\n"
# The command; its variables; and its folder, with the names of its instructions and its servers.
AGENTS = {
    "claude": (
        "claude -p go --dangerously-skip-permissions",
        {"ANTHROPIC_API_KEY": KEY},
        ".claude CLAUDE.md ../.claude.json",
    ),
    "codex": ("codex exec go", {"OPENAI_API_KEY": KEY}, ".codex AGENTS.md config.toml"),
    "gemini": (
        "gemini -p go --yolo -m gemini-2.5-flash",
        {"GEMINI_API_KEY": KEY},
        ".gemini GEMINI.md settings.json",
    ),
    "opencode": ("opencode run go", {}, ".config/opencode AGENTS.md opencode.json"),
    "copilot": (
        "copilot -p go --allow-all --model gpt-5.4",
        {"GH_TOKEN": GITHUB_KEY},
        ".copilot copilot-instructions.md mcp-config.json",
    ),
}


def servers_text(agent, words):
    if agent == "codex":
        return (
            f'[mcp_servers.mine]\ncommand = "python3"\nargs = {json.dumps(words)}\nrequired = true'
        )
    if agent == "opencode":
        return json.dumps({"mcp": {"mine": {"type": "local", "command": ["python3", *words]}}})
    return json.dumps({"mcpServers": {"mine": {"command": "python3", "args": words}}})


def advice_in(text):
    return [line for line in text.splitlines() if "agentbox: " in line]


@pytest.mark.parametrize("agent", AGENTS)
def test_an_agent_runs_a_tool_with_the_users_setup_and_no_advice(developer, internet, agent):
    command, variables, names = AGENTS[agent]
    folder, instructions, servers = names.split()
    folder = developer.home / folder
    listed = developer.project / "listed"
    developer.write(folder / instructions, "MY-INSTRUCTIONS")
    developer.write(folder / "skills/my-tidying/SKILL.md", SKILL)
    words = [str(developer.write(folder / "skills/my-tidying/server.py", SERVER)), str(listed)]
    developer.write(folder / servers, servers_text(agent, words))
    internet.sites["api.github.com"] = mock_apis.github
    internet.script = ["echo made > made"]

    result = developer.agentbox("run", "--", *command.split(), env=variables)
    assert "ALL-DONE" in result.out and not advice_in(result.err), result
    assert (developer.project / "made").read_text() == "made\n" and listed.exists()
    heard = b"".join(seen.body for seen in internet.seen).decode()
    expected = ["MY-INSTRUCTIONS", "my-tidying", "/run/agentbox/denied"]
    assert [text for text in expected if text in heard] == expected
    sent = "".join(str(seen.headers) for seen in internet.seen)
    assert all(key in sent for key in variables.values()) and "agentbox_placeholder" not in sent


def test_claude_and_codex_load_a_plugin_that_was_installed_outside(developer, internet):
    market = developer.home / "market"
    listing = {"name": "m", "owner": {"name": "Ada"}, "plugins": [{"name": "p", "source": "./p"}]}
    developer.write(market / ".claude-plugin/marketplace.json", json.dumps(listing))
    developer.write(market / "p/.claude-plugin/plugin.json", '{"name": "p", "version": "1.0.0"}')
    developer.write(market / "p/skills/my-tidying/SKILL.md", SKILL)
    developer.mkdir(developer.home / ".codex")
    url = "https://a.test/m.git"
    developer.shell(
        f"cd {market}; git init -q; git add -A; git -c user.name=A -c user.email=a@a commit -qm a;"
        f"cd; git config --global url.file://{market}.insteadOf {url};"
        f"claude plugin marketplace add {url}; claude plugin install p@m;"
        f"codex plugin marketplace add {url}; codex plugin add p@m; rm -rf {market} .gitconfig"
    )
    internet.script = []
    for agent in ("claude", "codex"):
        command, variables, _ = AGENTS[agent]
        internet.seen.clear()
        assert developer.agentbox("run", "--", *command.split(), env=variables).ok
        assert any(b"my-tidying" in seen.body for seen in internet.seen), agent


def refused_or_asked(user):
    lines = user.agentbox("log", "--denied").out.splitlines()
    return [line for line in lines if "a rule denies it" not in line] + user.events("ask")


def test_claudes_first_start_tries_no_other_host(developer, internet):
    internet.script = []
    trusted = {"projects": {str(developer.project): {"hasTrustDialogAccepted": True}}}
    developer.write(developer.home / ".claude.json", json.dumps(trusted))
    words = [developer.binary, "run", "--", "claude"]
    with Screen(developer, words, rows=40, columns=100, env={"ANTHROPIC_API_KEY": KEY}) as screen:
        for question, keys in [
            ("enter to continue", "\r"),
            ("Do you want to use this API key?", "\x1b[A\r"),
            ("Security notes", "\r"),
            ("shift+tab to cycle", "typed words"),
            ("typed words", "\r"),
        ]:
            screen.shows(question)
            screen.type(keys)
        screen.shows("ALL-DONE")
        assert refused_or_asked(developer) == []


def test_codexs_tip_is_refused_without_a_question(developer, internet):
    with Screen(developer, [developer.binary, "run", "--", "codex"]) as screen:
        screen.shows("Sign in with ChatGPT")
        wait_until(lambda: "raw.githubusercontent.com" in developer.agentbox("log", "--denied").out)
        assert refused_or_asked(developer) == []


def test_a_quiet_host_gets_no_advice_and_can_still_be_allowed(user, internet):
    network = {"quiet": "a.test", "allow": "c.test"}
    result = user(network=network).sh("curl -s a.test; curl -s b.test; cat /run/agentbox/denied")
    assert "a.test" in result.out and "a.test" not in result.err and "--allow b.test" in result.err
    assert "site a.test" in user("--allow", "a.test", network=network).sh("curl a.test").out


def test_a_key_for_other_programs_does_not_replace_codexs_login(user):
    script, env = "echo $CODEX_API_KEY", {"OPENAI_API_KEY": KEY}
    assert "agentbox_placeholder" in user(base="codex").sh(script, env=env).out
    assert user(base="codex").sh(script).out == "\n"
    assert user(base="codex").sh("echo {} > ~/.codex/auth.json").ok
    assert user(base="codex").sh(script, env=env).out == "\n"


@pytest.mark.parametrize(
    "agent, url",
    [
        ("claude", "https://claude.com/cai/oauth/authorize?code=true"),
        ("codex", "https://auth.openai.com/oauth/authorize?a=b"),
        ("gemini", "https://accounts.google.com/o/oauth2/v2/auth?a=b"),
        ("opencode", "https://auth.openai.com/oauth/authorize?a=b"),
        ("opencode", "https://chatgpt.com/backend-api/codex/responses"),
        ("copilot", "https://github.com/login/device"),
    ],
)
def test_a_preset_allows_its_agents_login(user, agent, url):
    assert user(base=agent).why("request", "GET", url).ok
    assert not user().why("request", "GET", url).ok
