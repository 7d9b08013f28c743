"""Ordinary work in a box, beside the same work without one."""

import shutil
import subprocess
import time
from pathlib import Path

from report import at_most, in_turns, medians
from trees import commit_all, make_tree

TOP = Path(__file__).resolve().parents[2]
BUILD = "meson setup build > /dev/null && ninja -C build > /dev/null"
TIMER = 'echo; while read -r _; do git status --porcelain || exit; echo "done"; done'


def report(title, seconds, unit, scale):
    figures = f"{seconds['boxed'] * scale:.1f} {unit}; no box {seconds['plain'] * scale:.1f}"
    at_most(title, figures, seconds["boxed"] / seconds["plain"], 1.03)


class WorkBench:
    def __init__(self, bench):
        self.bench = bench

    def both(self, script):
        words = ["bash", "-c", script]
        return {"plain": words, "boxed": self.bench.boxed(*words)}

    def build(self):
        """From launch to exit."""
        source = self.bench.home / "source"
        shutil.copytree(TOP, source, ignore=shutil.ignore_patterns("build", ".git"))
        options = {**self.bench.options, "cwd": self.bench.own(source)}
        commands = self.both(BUILD)

        def measure(name):
            shutil.rmtree(source / "build", ignore_errors=True)
            start = time.perf_counter()
            subprocess.run(commands[name], check=True, **options)
            return time.perf_counter() - start

        report("building agentbox", medians(in_turns(5, commands, measure)), "s", 1)

    def git_status(self):
        """In two shells that are already running, as an agent's is."""
        bench = self.bench
        top = commit_all(make_tree(bench.home / "status", 100_000), bench.environment)
        options = dict(cwd=top, env=bench.environment, text=True, bufsize=1)
        shells = {
            name: subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options)
            for name, words in self.both(TIMER).items()
        }

        def measure(name):
            start = time.perf_counter()
            shells[name].stdin.write("\n")
            assert shells[name].stdout.readline() == "done\n"
            return time.perf_counter() - start

        for shell in shells.values():
            shell.stdout.readline()
        report("git status, 100,000 files", medians(in_turns(100, shells, measure)), "ms", 1000)
        for shell in shells.values():
            shell.communicate()
        shutil.rmtree(top)
