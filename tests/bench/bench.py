"""Measures agentbox beside its peers. docs/performance.md has the method.

Usage: bench.py BUILD_FOLDER [PART...]

The part "view" stands for all those whose names start with it.
"""

import contextlib
import os
import subprocess
import sys
import time
from pathlib import Path

from inspection_bench import InspectionBench
from journal_bench import JournalBench
from launch_bench import LaunchBench
from limits_bench import LimitsBench
from network_bench import NetworkBench
from panel_bench import PanelBench
from queue_bench import QueueBench
from report import in_turns, medians
from serial_bench import SerialBench
from setup_bench import SetupBench
from terminal_bench import TerminalBench
from view_bench import ViewBench, fetch_app
from world import SYSTEM_PATH, WEB, World, mount

LAUNCHES = 400
# The class, its method, and whether all of it runs as the ordinary account.
PARTS = {
    "launch": (LaunchBench, "launch", False),
    "response": (LaunchBench, "first_response", False),
    "history": (LaunchBench, "history", True),
    "setup": (SetupBench, "run", True),
    "tools": (LaunchBench, "tools", True),
    "doctor": (LaunchBench, "doctor", True),
    "tunnel": (NetworkBench, "tunnel", False),
    "connections": (NetworkBench, "connections", False),
    "memory": (NetworkBench, "memory", False),
    "view-build": (ViewBench, "build", False),
    "view-status": (ViewBench, "status", True),
    "view-rg": (ViewBench, "search", True),
    "view-unpack": (ViewBench, "unpack", True),
    "view-npm": (ViewBench, "npm", False),
    "view-stream": (ViewBench, "stream", True),
    "view-edits": (ViewBench, "edits", True),
    "view-launch": (ViewBench, "launch", True),
    "view-hidden": (ViewBench, "hidden", True),
    "view-memory": (ViewBench, "memory", True),
    "serial": (SerialBench, "run", False),
    "terminal": (TerminalBench, "run", True),
    "journal": (JournalBench, "run", True),
    "inspection": (InspectionBench, "run", False),
    "limits": (LimitsBench, "run", True),
    "panel": (PanelBench, "run", True),
    "queue": (QueueBench, "run", True),
}


class Bench:
    """One account, with a home and an empty project."""

    host, port = "bench.test", "9000"
    allow = ["--allow", f"{host}:{port}"]

    def __init__(self, world, build, account):
        self.world, self.build, self.account = world, build, account
        self.agentbox = str(world.install(build / "agentbox"))
        self.stream = str(world.install(build / "stream"))
        self.home = world.top / account.name
        self.project = self.home / "project"
        self.project.mkdir(parents=True)
        self.own(self.home)
        self.environment = {"PATH": SYSTEM_PATH, "HOME": str(self.home)}
        self.options = dict(cwd=self.project, env=self.environment, text=True, **account.become())

    def for_root(self):
        return Bench(self.world, self.build, self.world.root)

    def own(self, tree):
        subprocess.run(["chown", "-R", f"{self.account.uid}:{self.account.gid}", tree], check=True)
        return tree

    def boxed(self, *words, options=()):
        return [self.agentbox, "run", *options, "--", *words]

    @contextlib.contextmanager
    def serving(self):
        """Runs stream.c's server on the test world's internet."""
        with self.world.on_the_internet():
            server = subprocess.Popen([self.stream, "serve", self.port], stdout=subprocess.PIPE)
        with server:
            try:
                assert server.stdout.readline()
                yield
            finally:
                server.kill()

    def launch_ms(self, words, folder=None):
        quiet = [(os.POSIX_SPAWN_OPEN, fd, "/dev/null", os.O_RDWR, 0) for fd in (0, 1)]
        os.chdir(folder or self.project)
        start = time.perf_counter()
        pid = os.posix_spawn(words[0], words, self.environment, file_actions=quiet)
        status = os.waitpid(pid, 0)[1]
        ms = (time.perf_counter() - start) * 1000
        assert status == 0, f"{words} failed"
        # The kernel clears namespaces away afterwards; that is not the next one's cost.
        time.sleep(0.01)
        return ms

    def output_ms(self, words, expected):
        start = time.perf_counter()
        options = dict(cwd=self.project, env=self.environment, stdin=subprocess.DEVNULL)
        with subprocess.Popen(words, stdout=subprocess.PIPE, **options) as process:
            assert process.stdout.read(len(expected)) == expected, f"{words} failed"
            ms = (time.perf_counter() - start) * 1000
        time.sleep(0.01)
        return ms

    def time_launches(self, commands, rounds=LAUNCHES, folders={}):
        """For use under as_account(), so that becoming it is not in the measurement."""
        return medians(
            in_turns(
                rounds, commands, lambda name: self.launch_ms(commands[name], folders.get(name))
            )
        )

    def as_account(self, function):
        if pid := os.fork():
            assert os.waitpid(pid, 0)[1] == 0
            return
        try:
            if self.account.become():
                os.setgroups([])
                os.setgid(self.account.gid)
                os.setuid(self.account.uid)
            function()
        except BaseException:
            sys.excepthook(*sys.exc_info())
            os._exit(1)
        os._exit(0)


def parts_named(name):
    parts = [part for part in PARTS if name in (part, part.partition("-")[0])]
    return parts or sys.exit(f"the parts are: view {' '.join(PARTS)}")


def main(build, *names):
    parts = [part for name in names or PARTS for part in parts_named(name)]
    if "view-npm" in parts:
        fetch_app(Path(build).parent / "bench-app")
    world = World(keep_visible=build)
    try:
        with open("/etc/hosts", "a") as hosts:
            hosts.write(f"{WEB} {Bench.host}\n")
        # firejail and squid keep files there.
        for shared in ("/run", "/dev/shm"):
            mount("tmpfs", shared, "tmpfs")
        bench = Bench(world, Path(build), world.user)
        for part in parts:
            kind, method, is_the_accounts = PARTS[part]
            run = getattr(kind(bench), method)
            if is_the_accounts:
                bench.as_account(run)
            else:
                run()
    finally:
        world.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
