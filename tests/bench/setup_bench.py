"""What the user's own setup adds to a launch: imports, tools, git's settings and a login."""

import json
import subprocess

from report import at_most

SKILLS, TOOLS = 200, 20
BARE = {
    "extends": "default",
    "filesystem": {"home": "bare"},
    "network": {"allow": ["api.anthropic.com:443", "platform.claude.com:443"]},
    "secrets": {"ANTHROPIC_API_KEY": {"hosts": "api.anthropic.com:443", "optional": True}},
    "git": {"repository": False},
}
GIT_CONFIG = "[user]\nname = Ada\nemail = ada@example.com\n[alias]\nst = status\n"


class SetupBench:
    def __init__(self, bench):
        self.bench = bench
        self.home = bench.home / "filled"

    def write(self, name, text):
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def fill_home(self):
        """Returns the folders for PATH."""
        for number in range(SKILLS):
            for name in ("SKILL.md", "scripts/run.py"):
                self.write(f".claude/skills/skill-{number}/{name}", "A line of a skill.\n" * 100)
        servers = {f"s{n}": {"command": "npx", "args": ["-y", f"server-{n}"]} for n in range(10)}
        projects = {f"/src/p{n}": {"history": ["a prompt"] * 100} for n in range(100)}
        self.write(".claude.json", json.dumps({"mcpServers": servers, "projects": projects}))
        allowed = [f"Bash(tool-{number}:*)" for number in range(100)]
        self.write(".claude/settings.json", json.dumps({"permissions": {"allow": allowed}}))
        self.write(".claude/CLAUDE.md", "Be brief.\n")
        self.write(".gitconfig", GIT_CONFIG)
        names = [f".local/share/mise/installs/tool{n}/1.0/bin/tool{n}" for n in range(TOOLS)]
        tools = [self.write(name, "#!/bin/sh\n") for name in names]
        for tool in tools:
            tool.chmod(0o755)
        return [str(tool.parent) for tool in tools]

    def run(self):
        bench = self.bench
        path = ":".join([*self.fill_home(), bench.environment["PATH"]])
        bench.environment.update(HOME=str(self.home), PATH=path)
        project = self.write("project/README", "").parent
        subprocess.run(["git", "init", "-q", project], check=True)
        # As Claude Code does in every run, so that the next launch has to merge that file again.
        words = ["/bin/touch", str(self.home / ".claude.json")]
        commands = {
            "claude": bench.boxed(*words, options=["-p", "claude"]),
            "bare": bench.boxed(*words, options=["-p", json.dumps(BARE)]),
        }
        first = bench.launch_ms(commands["claude"], project)
        print(f"the first launch with the user's setup took {first:.0f} ms")
        self.compare("the user's setup, with a login", commands, project)
        bench.environment["ANTHROPIC_API_KEY"] = "made-up-key"
        self.compare("the user's setup, with a key", commands, project)

    def compare(self, title, commands, project):
        """A key needs the run's CA on both sides. A login needs it only where logins are kept."""
        ms = self.bench.time_launches(commands, 200, dict.fromkeys(commands, project))
        figures = f"{ms['claude']:.1f} ms; without {ms['bare']:.1f}"
        at_most(title, figures, ms["claude"] - ms["bare"], 15, " ms")
