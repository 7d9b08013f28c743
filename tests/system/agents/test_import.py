"""`filesystem.import`: what the agents' presets copy into a box's home, and what stays out."""

import json
import os
import shlex
import subprocess
import tomllib

import pytest

from harness import proceed

AGENTS = ["claude", "codex", "gemini", "opencode", "copilot"]
SETTINGS = ".claude/settings.json"
SKILL = ".claude/skills/tidy/SKILL.md"
DUMP = "cd; find . -path ./project -prune -o -xtype f -print -exec cat {} ';'; env"


def put(user, name, content, mode=0o644):
    text = content if isinstance(content, (str, bytes)) else json.dumps(content)
    return user.write(user.home / name, text, mode)


def cat(box, name, **options):
    return box.sh(f"cat ~/{name}", **options).out


def lines_of(result):
    return [line for line in result.err.splitlines() if line.startswith("agentbox: ")]


def snapshot(user):
    folders = [user.home / name for name in os.listdir(user.home) if name != ".local"]
    paths = [path for folder in folders for path in [folder, *folder.rglob("*")]]
    return {path: (path.lstat().st_ctime_ns, path.lstat().st_ino) for path in paths}


PLAIN = {
    "claude": ".claude/: CLAUDE.md RTK.md rules/a.md skills/a/SKILL.md commands/a/b.md agents/a.md "
    "output-styles/a.md hooks/a.sh statusline.sh plugins/cache/m/p/1/skills/a/SKILL.md",
    "codex": ".codex/: AGENTS.md prompts/a.md rules/a.rules skills/a/SKILL.md "
    "../.agents/skills/a/SKILL.md",
    "gemini": ".gemini/: GEMINI.md commands/a.toml skills/a/SKILL.md agents/a.md policies/a.toml "
    "extensions/a/GEMINI.md",
    "opencode": ".config/opencode/: AGENTS.md agents/a.md command/a.md skills/a/SKILL.md "
    "plugins/a.js tools/a.ts ../../.claude/skills/a/SKILL.md",
    "copilot": ".copilot/: copilot-instructions.md instructions/a.instructions.md "
    "agents/a.agent.md skills/a/SKILL.md installed-plugins/m/p/plugin.json",
}
MOVED_BY = {
    "claude": ("CLAUDE_CONFIG_DIR", ""),
    "codex": ("CODEX_HOME", ""),
    "gemini": ("GEMINI_CLI_HOME", ".gemini"),
    "opencode": ("XDG_CONFIG_HOME", "opencode"),
    "copilot": ("COPILOT_HOME", ""),
}


@pytest.mark.parametrize("place", ["usual", "moved", "linked"])
@pytest.mark.parametrize("agent", AGENTS)
def test_each_agents_files_arrive_wherever_the_user_keeps_them(user, agent, place):
    folder, names = PLAIN[agent].split("/: ")
    names = [name for name in names.split() if place == "usual" or ".." not in name]
    variable, below = MOVED_BY[agent]
    real = folder if place == "usual" else f"dotfiles/{below}"
    for name in names:
        put(user, os.path.normpath(f"{real}/{name}"), f"mine: {name}\n")
    if place == "linked":
        user.link(user.home / folder, user.home / real)
    env = {variable: str(user.home / "dotfiles")} if place == "moved" else {}
    before = snapshot(user)

    result = user(base=agent).sh(f"cd ~/{folder}; cat {' '.join(names)} | grep mine", env=env)
    assert (result.out, result.err) == ("".join(f"mine: {name}\n" for name in names), "")
    assert "/run/agentbox/denied" in cat(user(base=agent), f"{folder}/{names[0]}", env=env)
    assert snapshot(user) == before


def keys_everywhere(user):
    """Each credential holds LEAK, or is listed. Few of them have a shape that gives them away."""
    stdio = {
        "command": "run-server",
        "args": ["--api-key", "LEAK", "--token=LEAK", "-e", "ANY=LEAK", "--header", "X-Id: LEAK"]
        + ["postgres://me:LEAK@db.test/app", "a9LEAKf3k2m8x7q1z5w0", "LEAK-of-a-key"]
        + ["postgres://me:a;LEAK(@db.test", "me:LEAK@tcp.test", "--password=a LEAK;LEAK"]
        + ["--config", '{"apiKey": "LEAK two"}', "--port", "8080"],
        "env": {"GITHUB_TOKEN": "LEAK", "ANY": "LEAK-1", "PIN": 48291037465, "LOG_LEVEL": "debug"},
    }
    urls = ["https://a.test/mcp?key=LEAK", "https://LEAK@a.test", "https://a.test/s/x7LEAK9q2/mcp"]
    headers = {"Authorization": "Bearer LEAK", "X-Team": "LEAK"}
    servers = {"local": stdio, "unknown": {"command": "x", "newField": "LEAK"}}
    servers |= {f"web{n}": {"url": url, "headers": headers} for n, url in enumerate(urls)}
    servers["oauth"] = {"url": "https://a.test", "oauth": {"clientSecret": "LEAK"}}
    hook = {"command": "API_TOKEN=LEAK notify; curl -u me:LEAK -H 'Authorization: Bearer LEAK' x"}
    files = {
        ".claude.json": {
            "primaryApiKey": "LEAK",
            "oauthAccount": {"emailAddress": "LEAK"},
            "customApiKeyResponses": {"approved": ["LEAK"]},
            "mcpServers": servers,
            "projects": {
                "/other": {"mcpServers": {"LEAK": {"command": "x"}}},
                str(user.project): {"history": ["LEAK"], "mcpServers": {"here": stdio}},
            },
        },
        SETTINGS: {
            "apiKeyHelper": "echo LEAK",
            "env": {"ANTHROPIC_API_KEY": "LEAK", "ANTHROPIC_CUSTOM_HEADERS": "X-A: LEAK"},
            "hooks": {"Stop": [{"hooks": [hook]}]},
            "permissions": {"allow": ["Bash(deploy --password LEAK)", "Bash(x sk-LEAK-0123456)"]},
        },
        ".claude/plugins/cache/m/p/1/.mcp.json": {"mcpServers": {"local": stdio}},
        ".claude/plugins/known_marketplaces.json": {"m": {"source": {"url": urls[1]}}},
        ".claude/plugins/installed_plugins.json": {"plugins": {"p": [{"projectPath": "/LEAK"}]}},
        ".gemini/settings.json": {"mcpServers": servers, "telemetry": {"otlpEndpoint": "LEAK"}},
        ".gemini/extensions/e/gemini-extension.json": {"mcpServers": {"local": stdio}},
        ".copilot/mcp-config.json": {"mcpServers": servers},
        ".copilot/config.json": {"copilotTokens": {"github.com": "LEAK"}},
        ".copilot/settings.json": {"proxyUrl": "http://me:LEAK@proxy.test"},
        ".config/opencode/opencode.jsonc": {
            "provider": {"p": {"options": {"apiKey": "LEAK", "headers": headers}}},
            "mcp": {
                **servers,
                "local": {"command": ["run-server", *stdio["args"]], "environment": stdio["env"]},
            },
        },
        ".claude/scripts/key.sh": "echo sk-ant-api03-LEAKa1b2c3d4e5f6g7h8",
        ".codex/rules/default.rules": 'prefix_rule(pattern=["x", "--token", "LEAK"])',
        ".codex/config.toml": f"""
            [mcp_servers.local]
            command = "run-server"
            args = {json.dumps(stdio["args"])}
            env = {{ GITHUB_TOKEN = "LEAK", LOG_LEVEL = "debug" }}
            [mcp_servers.web]
            url = "{urls[0]}"
            bearer_token = "LEAK"
            http_headers.X-Team = "LEAK"
            [model_providers.p]
            experimental_bearer_token = "LEAK"
            query_params = {{ code = "LEAK" }}
            [shell_environment_policy.set]
            ANY = "LEAK"
            [otel.exporter.otlp-http.headers]
            x = "LEAK"
            [projects."/LEAK"]
            trust_level = "trusted"
        """,
    }
    whole = """.claude/.credentials.json .claude/history.jsonl .claude/projects/p/a.jsonl
        .claude/skills/a/.env .claude/plugins/marketplaces/m/.git/config .claude/plugins/data/p/a
        .claude/backups/a .codex/auth.json .codex/.credentials.json .codex/.env .codex/sessions/a
        .gemini/oauth_creds.json .gemini/mcp-oauth-tokens.json .gemini/.env .gemini/tmp/a
        .gemini/google_accounts.json .gemini/extensions/e/.env .local/share/opencode/auth.json
        .local/share/opencode/mcp-auth.json .config/opencode/.npmrc .copilot/mcp-secrets/a
        .copilot/mcp-oauth-config/a .copilot/providers.json .copilot/session-state/a"""
    for name, content in {**files, **dict.fromkeys(whole.split(), "LEAK")}.items():
        put(user, name, content)


@pytest.mark.parametrize("agent", AGENTS)
def test_a_home_with_credentials_everywhere_gives_a_box_none(user, agent):
    keys_everywhere(user)
    result = user(base=agent).sh(DUMP)
    assert [line for line in (result.out + result.err).splitlines() if "LEAK" in line] == []
    assert "48291037465" not in result.out
    assert all(text in result.out for text in ("run-server", "8080", "debug", "db.test/app"))
    assert len([line for line in lines_of(result) if "the server local in ~/" in line]) >= 1
    assert not user.host("grep", "-r", "LEAK", user.state).out
    assert "LEAK" in user("--read", "~/.gemini", base=agent).sh(DUMP).out


HARMLESS = {
    "files": {
        "command": "npx",
        "args": ["-y", "@modelcontextprotocol/server-filesystem@2025.8.21", "/home/me/My Code"],
        "env": {"NODE_ENV": "production", "DEBUG": "1", "DATA_DIR": "~/data", "API_KEY": "${LANG}"},
    },
    "docs": {"type": "http", "url": "https://mcp.context7.test/v1beta1/mcp?toolsets=all&x=1"},
    "docker": {
        "command": "docker",
        "args": ["run", "-e", "GH_PAT", "a.test/b@sha256:" + "0a" * 32],
    },
    "git": {
        "command": "/opt/uv/bin/uvx",
        "args": ["--from", "git+ssh://git@a.test/Some/repo@3f9a0c1d2e", "--max-tokens", "4096"],
        "env": {"MODEL": "claude-opus-4-1-20250805", "BASE_URL": "http://localhost:3000/api"},
        "headers": {"Accept": "application/json", "Authorization": "Bearer ${HOME}"},
    },
}


def test_harmless_settings_arrive_unchanged(user):
    hook = "jq -r '.tool_input.file_path' | xargs npx prettier --write && $HOME/bin/x a=b"
    settings = {
        "model": "opus[1m]",
        "aNewSwitch": True,
        "permissions": {"deny": ["Bash(gh auth:*)", "Read(~/.ssh/**)", "mcp__github__get_token"]},
        "hooks": {"Stop": [{"matcher": "Edit|Write", "hooks": [{"command": hook, "timeout": 5}]}]},
        "env": {"BASH_DEFAULT_TIMEOUT_MS": "300000", "CLAUDE_CODE_MAX_OUTPUT_TOKENS": "32000"},
    }
    saved = "\ufeff// mine\r\n" + json.dumps(settings, indent=1)[:-2] + ",\r\n} /* end */ // x"
    put(user, SETTINGS, saved), put(user, ".claude.json", {"mcpServers": HARMLESS})
    result = user(base="claude").sh("cat ~/.claude.json")
    assert (json.loads(result.out)["mcpServers"], result.err) == (HARMLESS, "")
    assert json.loads(cat(user(base="claude"), SETTINGS)) == settings


TOML = '''\ufeff# mine\r
model = 'gpt'  # trailing\r
sandbox_mode = "workspace-write"
developer_instructions = """
Two "lines",\\
   joined; caf\\u00e9 \\U0001F600\\t\\\\ ""end"""""
compact_prompt = \'\'\'a\\b
c\'\'\'
notify = [
  "say", # why
  "done",
]
tools.numbers = [1_000, -2.5e3, 0xff, 0o7, inf, 1979-05-27 07:32:00Z, 07:32:00, [], {}]
[ mcp_servers . "a.b c" ]
command = "x"
env = { LOG_LEVEL = "info" }
[[hooks.Stop]]
matcher = ""
[[hooks.Stop.hooks]]
command = "true"
[[hooks.Stop]]
[tui]'''


def test_a_rule_about_tokens_is_not_taken_for_one(user):
    settings = {"permission": {"bash": {"gh auth token": "deny"}}, "keybinds": {"new_session": "n"}}
    put(user, ".config/opencode/opencode.json", settings)
    assert json.loads(cat(user(base="opencode"), ".config/opencode/opencode.json")) == settings


def test_toml_means_the_same_in_the_box_and_the_presets_keys_win(user):
    put(user, ".codex/config.toml", TOML)
    seen = tomllib.loads(cat(user(base="codex"), ".codex/config.toml"))
    assert seen.pop("features")["plugins"] is False
    assert (seen.pop("analytics"), seen.pop("check_for_update_on_startup")) == (
        {"enabled": False},
        False,
    )
    assert seen == {**tomllib.loads(TOML[1:]), "sandbox_mode": "danger-full-access"}

    put(user, ".codex/config.toml", '[plugins."a@b"]\nenabled = true')
    assert tomllib.loads(cat(user(base="codex"), ".codex/config.toml"))["features"]["plugins"]


@pytest.mark.parametrize(
    "agent, name, text",
    [
        ("claude", SETTINGS, '{\n"model": "x",\n"env": {"A" "LEAK"}}'),
        ("claude", SETTINGS, '{"model": "LEAK"}\n\n{}'),
        ("claude", SETTINGS, b'{\n\n"model": "LEAK\xff"}'),
        ("codex", ".codex/config.toml", 'model = "x"\n\ntoken = LEAK\n'),
        ("codex", ".codex/config.toml", 'model = "LEAK"\n\nmodel = "y"\n'),
        ("codex", ".codex/config.toml", 'model = "x"\n\nmodel_provider = "LEAK\n"'),
    ],
)
def test_a_file_that_does_not_parse_is_left_out_and_named(user, agent, name, text):
    put(user, name, text)
    for result in (user(base=agent).sh(DUMP), user(base=agent).sh(DUMP), user(base=agent).check()):
        [line] = [line for line in lines_of(result) if name in line]
        assert result.ok and f"~/{name}:3:" in line and "LEAK" not in result.out + result.err
    assert ("danger-full-access" in user(base=agent).sh(DUMP).out) == (agent == "codex")


def test_the_fix_for_a_lost_key_works(user, internet):
    servers = {
        "web": {"url": "https://a.test/mcp", "headers": {"Authorization": "Bearer real-key-1"}},
        "db": {"command": "x", "args": ["--token", "real-key-2"], "env": {"DB_KEY": "real-key-3"}},
        "by-name": {"command": "x", "env": {"KEY": "${MY_TOKEN}"}},
    }
    put(user, ".claude.json", {"mcpServers": servers})
    web, db, by_name = lines_of(user(base="claude").run("true"))
    assert db == (
        "agentbox: the server db in ~/.claude.json has no key in the box; to give it one, "
        "export DB_TOKEN DB_KEY and add --env DB_TOKEN --env DB_KEY"
    )
    assert "export WEB_AUTHORIZATION and add" in web and "--env MY_TOKEN" in by_name

    flags = [word for line in (web, db, by_name) for word in shlex.split(line.split(" add ")[1])]
    env = {"WEB_AUTHORIZATION": "real-key-1", "DB_TOKEN": "real-key-2", "DB_KEY": "real-key-3"}
    result = user(*flags, base="claude").sh("cat ~/.claude.json", env={**env, "MY_TOKEN": "x"})
    seen = json.loads(result.out)["mcpServers"]
    assert (seen["db"], result.err) == (servers["db"], "") and "real-key-1" not in result.out
    header = f"Authorization: {seen['web']['headers']['Authorization']}"
    assert user(*flags, base="claude").run("curl", "-H", header, "https://a.test", env=env).ok
    assert internet.seen[-1].headers["Authorization"] == "Bearer real-key-1"

    assert "real-key" not in user(base="claude").sh(DUMP).out
    without = {"import": [{"path": "~/.claude.json", "keep": "!mcpServers"}]}
    assert user(base="claude", filesystem=without).run("true").err == ""


@pytest.mark.parametrize("home", ["project", "temporary"])
def test_each_launch_has_the_users_present_files(box, home):
    claude = box("--home", home, base="claude")
    skill, gone = put(box, SKILL, "one"), put(box, ".claude/skills/old/SKILL.md", "old")
    put(box, ".claude/hooks/run", "#!/bin/sh\necho ran", 0o755)
    assert claude.sh(f"cat ~/{SKILL}; ~/.claude/hooks/run").out == "oneran\n"
    skill.write_text("two"), gone.unlink(), gone.parent.rmdir()
    put(box, ".claude/skills/old", "now a file")
    result = claude.sh(f"cat ~/{SKILL} ~/.claude/skills/old")
    assert (result.out, result.err) == ("twonow a file", "")
    skill.unlink()
    assert claude.sh("ls ~/.claude/skills").out == "old\n"


def test_an_unchanged_file_is_not_copied_again(user):
    put(user, SKILL, "one"), put(user, SETTINGS, {"model": "a"})
    script = f"stat -c '%i %z' ~/{SKILL} ~/{SETTINGS} ~/.claude/CLAUDE.md"
    first = user(base="claude").sh(script)
    assert first.ok and user(base="codex").run("true").ok
    assert user(base="claude").sh(script).out == first.out


def test_what_the_agent_wrote_survives_and_the_users_changes_arrive(user):
    claude = user(base="claude")
    mine = {"model": "a", "permissions": {"allow": ["A", "B"], "deny": ["D"]}, "trusted": False}
    put(user, SETTINGS, {**mine, "theme": "dark"}), put(user, SKILL, "mine")
    put(user, ".claude.json", {"mcpServers": {"old": {"command": "x", "args": ["a"]}}})
    theirs = {"model": "z", "permissions": {"allow": ["A", "B", "C"]}, "trusted": True, "own": 1}
    state = {"mcpServers": {"old": {"command": "x", "args": ["a"], "on": 1}, "new": {}}, "n": 2}
    before = snapshot(user)
    assert claude.sh(
        f"cd; echo '{json.dumps({**theirs, 'theme': 'dark'})}' > {SETTINGS};"
        f"echo changed > {SKILL};"
        f"echo '{json.dumps(state)}' > .claude.json; echo own > .claude/skills/tidy/own.md"
    ).ok
    assert snapshot(user) == before
    mine["permissions"]["allow"] = ["B", "E"]
    put(user, SETTINGS, mine), put(user, ".claude.json", {})

    result = claude.sh(f"cd; cat {SKILL} {SKILL}.moved-1 .claude/skills/tidy/own.md")
    assert result.out == "minechanged\nown\n" and f"~/{SKILL}.moved-1" in result.err
    assert json.loads(cat(claude, SETTINGS)) == {
        **theirs,
        "model": "a",
        "permissions": {"allow": ["B", "E", "C"], "deny": ["D"]},
    }
    assert json.loads(cat(claude, ".claude.json")) == {"mcpServers": {"new": {}}, "n": 2}
    (user.home / SETTINGS).unlink()
    assert json.loads(cat(claude, SETTINGS)) == {
        "permissions": {"allow": ["C"]},
        "trusted": True,
        "own": 1,
    }


def test_codexs_dont_ask_again_survives_beside_the_users_rules(user):
    name = ".codex/rules/default.rules"
    kept = 'prefix_rule(\n  pattern=["a", "--token"],\n)\nprefix_rule(\n  pattern=["b"],\n)\n'
    put(user, name, kept + "old()\n")
    assert user(base="codex").sh(f"echo 'theirs()' >> ~/{name}").ok
    put(user, name, kept + "new()")
    assert cat(user(base="codex"), name) == kept + "new()\ntheirs()\n"


def test_a_key_in_a_script_stays_out_unless_the_policy_names_the_file(user):
    text = "sk-your-key-goes-here-please AKIAIOSFODNN7EXAMPLE T=ghp_a1B2c3D4e5F6g7H8i9J0;\n"
    put(user, SKILL, text)
    result = user(base="claude").sh(f"cat ~/{SKILL}")
    assert result.out == text.replace("ghp_a1B2c3D4e5F6g7H8i9J0", "agentbox-withheld")
    assert f"the box gets ~/{SKILL} without a key" in result.err
    assert cat(user(base="claude", filesystem={"import": f"~/{SKILL}"}), SKILL) == text


def test_instructions_that_only_a_box_has_written_last(user):
    assert user(base="claude").sh("echo remember >> ~/.claude/CLAUDE.md").ok
    assert cat(user(base="claude"), ".claude/CLAUDE.md").endswith("remember\n")


TRAPS = {
    "a linked folder": "rm -r .claude; ln -s $VICTIM .claude",
    "linked files": f"ln -sf $VICTIM/a {SKILL}; ln -sf $VICTIM/a {SETTINGS}",
    "FIFOs": f"rm {SKILL} {SETTINGS}; mkfifo {SKILL} {SETTINGS}",
    "folders": f"rm {SKILL} {SETTINGS}; mkdir -p {SKILL}/a {SETTINGS}/a",
    "no rights": f"chmod 0 {SKILL} {SETTINGS} .claude/skills/tidy .claude/skills .claude .",
    "broken settings": f"yes '[' | head -c 99999 > {SETTINGS}",
    "huge settings": f"truncate -s 1T {SETTINGS}",
}


@pytest.mark.parametrize("trap", TRAPS)
def test_nothing_that_a_box_leaves_in_its_home_misleads_the_next_launch(box, trap):
    victim = put(box, "victim/a", '{"secret": "LEAK"}').parent
    put(box, SKILL, "one"), put(box, SETTINGS, {"model": "a"})
    assert box(base="claude").sh(f"cd; VICTIM={victim}; {TRAPS[trap]}").ok
    put(box, SKILL, "two"), put(box, SETTINGS, {"model": "b"})
    before = snapshot(box)
    result = box(base="claude").sh(f"cat ~/{SKILL} ~/{SETTINGS}")
    assert (result.out[:3], json.loads(result.out[3:])) == ("two", {"model": "b"})
    assert snapshot(box) == before


def test_a_link_that_a_box_could_have_made_is_not_followed(user):
    put(user, "private/notes", "LEAK"), put(user, "elsewhere/SKILL.md", "linked")
    put(user, "dotfiles/claude/skills/a/SKILL.md", "dotted")
    user.link(user.home / ".claude/skills", "../dotfiles/claude/skills")
    user.link(user.home / ".claude/CLAUDE.md", "../dotfiles/claude/CLAUDE.md")
    user.link(user.home / ".claude/agents/b", user.home / "elsewhere")
    user.link(user.home / ".claude/agents/loop", "../agents")
    user.link(user.home / ".claude/agents/home", user.home)
    user.link(user.home / ".claude/agents/state", user.state)
    plant = "ln -s ~/private claude/skills/b; ln -s ~/private/notes claude/CLAUDE.md"
    assert user().sh(plant, cwd=user.home / "dotfiles").ok
    result = user(base="claude").sh(DUMP + "; ls .claude/agents")
    assert "LEAK" not in result.out and "dotted" in result.out and "linked" in result.out
    assert result.out.endswith("\nb\nloop\n")
    [line] = lines_of(result)
    assert "~/.claude/CLAUDE.md is not in the box: a box could have made the link" in line


def test_what_the_instructions_include_arrives_or_is_named(user):
    text = "\ufeff@~/notes/style.md\r\nAsk @ada; see @docs/git.md, @gone.md and @~/notes/db.json.\n"
    text += "`@~/span.md`\n```\n@~/code.md\n```\n@~/never.md @~/out.md\n"
    instructions = put(user, ".claude/CLAUDE.md", text)
    put(user, "notes/style.md", "STYLE @deep.md @../.claude/CLAUDE.md")
    put(user, "notes/deep.md", "DEEP"), put(user, ".claude/docs/git.md", "GIT")
    for name in ("notes/db.json", "span.md", "code.md", "never.md", "out.md"):
        put(user, name, "LEAK")
    claude = user(base="claude", never={"read": "~/never.md"}, filesystem={"import": "!~/out.md"})
    result = claude.sh("cd; head -c5 -q notes/style.md notes/deep.md .claude/docs/git.md;" + DUMP)
    assert result.out.startswith("STYLEDEEPGIT") and "LEAK" not in result.out
    [line] = lines_of(result)
    assert "~/.claude/CLAUDE.md includes ~/notes/db.json, which is not in the box; add it" in line
    instructions.write_text("@docs/git.md")
    result = claude.sh("cd; find notes .claude/docs -type f")
    assert (result.out, result.err) == (".claude/docs/git.md\n", "")


def test_an_include_that_a_box_could_have_written_is_only_named(user):
    put(user, "diary.md", "LEAK"), put(user, "dotfiles/CLAUDE.md", "@~/diary.md")
    user.link(user.home / ".claude/CLAUDE.md", "../dotfiles/CLAUDE.md")
    assert cat(user(base="claude"), "diary.md") == "LEAK"
    assert user().run("true", cwd=user.home / "dotfiles").ok
    result = user(base="claude").sh(DUMP)
    assert "LEAK" not in result.out and "a box could have chosen it" in result.err


def test_boxes_that_share_a_home_start_together(user):
    for number in range(50):
        put(user, f".claude/skills/s{number}/SKILL.md", "x")
    put(user, SETTINGS, {"model": "a"}), put(user, ".codex/prompts/a.md", "codex")
    with user(base="codex").start("read; cat ~/.codex/prompts/a.md") as other:
        words = user(base="claude").words("bash", "-c", "cat ~/.claude/skills/*/*")
        boxes = [subprocess.Popen(words, **user.options(text=True)) for _ in range(4)]
        assert [box.communicate() for box in boxes] == [("x" * 50, "")] * 4
        assert proceed(other).out == "codex"


AGAINST = {
    "an entry": {"filesystem": {"import": ["!~/.claude/skills", "!~/.claude/*.json"]}},
    "all off": {"filesystem": {"import": "!~"}},
    "never": {"never": {"read": ["~/.claude/skills/*", "~/.claude/settings.json"]}},
    "hide": {"filesystem": {"hide": ["**/SKILL.md", "~/.claude/settings.json"]}},
}


@pytest.mark.parametrize("managed", [False, True], ids=["own", "managed"])
@pytest.mark.parametrize("rule", AGAINST)
def test_a_rule_against_a_file_also_takes_back_its_copy(user, request, rule, managed):
    put(user, SKILL, "mine"), put(user, SETTINGS, {"model": "mine"})
    assert user(base="claude").sh(DUMP).out.count("mine") == 2
    flags = ["-p", json.dumps(AGAINST[rule])]
    if managed:
        folder = request.getfixturevalue("etc") / "agentbox"
        folder.mkdir()
        (folder / "managed.json").write_text(flags[1])
        flags = ["-p", json.dumps({"filesystem": {"import": ["~/.claude", f"~/{SKILL}"]}})]
    result = user(*flags, base="claude").sh(DUMP)
    assert result.ok and "mine" not in result.out and "You are in a sandbox" in result.out
    assert user(*flags, base="claude").why("read", f"~/{SKILL}").out.startswith("no: ")


def test_never_takes_back_a_copy_under_a_policy_without_imports(user):
    put(user, SKILL, "mine")
    assert cat(user(base="claude"), SKILL) == cat(user(home="project"), SKILL) == "mine"
    assert cat(user(home="project", never={"read": "~/.claude"}), SKILL) == ""


def test_a_grant_in_an_imports_place_is_left_alone(user):
    put(user, SKILL, "mine"), put(user, ".claude/CLAUDE.md", "mine"), put(user, SETTINGS, "{}")
    before = snapshot(user)
    for home in ("project", "temporary"):
        granted = user("--write", "~/.claude", "--home", home, base="claude")
        assert granted.sh(f"cat ~/{SKILL} ~/.claude/CLAUDE.md").out == "minemine"
    assert snapshot(user) == before


def test_a_whole_folder_keeps_the_presets_filters_and_exceptions(user):
    put(user, ".claude/.credentials.json", "LEAK"), put(user, ".claude/other/a", "mine")
    put(user, SETTINGS, {"apiKeyHelper": "LEAK"})
    seen = user(base="claude", filesystem={"import": "~/.claude"}).sh(DUMP).out
    assert "mine" in seen and "LEAK" not in seen


def test_paths_into_a_moved_folder_lead_to_its_copy(user):
    put(user, "config/settings.json", {"statusLine": {"command": f"sh {user.home}/config/hooks/a"}})
    seen = cat(user(base="claude"), SETTINGS, env={"CLAUDE_CONFIG_DIR": f"{user.home}/config"})
    assert json.loads(seen)["statusLine"]["command"] == f"sh {user.home}/.claude/hooks/a"


def test_the_file_that_an_agent_prefers_is_the_one_that_gets_the_note(user):
    put(user, ".codex/AGENTS.md", "general"), put(user, ".codex/AGENTS.override.md", "override")
    put(user, ".claude/CLAUDE.md", "claude's")
    assert cat(user(base="codex"), ".codex/AGENTS.md").startswith("override\n\n# You are in")
    assert cat(user(base="opencode"), ".config/opencode/AGENTS.md").startswith("claude's\n\n# You")


def test_check_and_why_show_imports(user):
    put(user, SKILL, "mine")
    rows = user(base="claude", never={"read": "~/.claude/agents"}).check().out.splitlines()
    rows = [" ".join(row.split()) for row in rows]
    assert any(row.startswith("import ~/.claude/skills preset claude:") for row in rows)
    assert any(row.startswith("import ~/.claude/agents (left out, by ") for row in rows)
    assert user(base="claude").why("read", f"~/{SKILL}").out.startswith("yes: the box can read a")
    assert not (user.state / "homes").exists()


@pytest.mark.parametrize(
    "entry, message",
    [
        ("/etc/passwd", "is not in the home"),
        ("~", "is not in the home"),
        ("~/../x", "is not in the home"),
        ({"path": "~/a", "keep": "."}, "names no key"),
        ({"path": "!~/a", "keep": "a"}, 'remove "keep"'),
        ({"path": "~/a", "first_of": "/etc/passwd"}, "is not in the home"),
    ],
)
def test_a_wrong_entry_is_refused(user, entry, message):
    assert user(filesystem={"import": [entry]}).run("true").refused(message)
