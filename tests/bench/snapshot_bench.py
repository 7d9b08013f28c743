"""Measures snapshots beside `git status` and `cp -a`."""

import os
import shutil
import statistics
import subprocess
import time

from report import row
from trees import commit_all, make_tree, peak_mib

UNDO = ["-p", "default", "-p", '{"filesystem": {"undo": true}}']
ROUNDS = 5


class SnapshotBench:
    def __init__(self, bench):
        self.bench = bench
        self.plain = bench.boxed("/bin/true")
        self.undo = bench.boxed("/bin/true", options=["-q", *UNDO])
        self.snapshots = bench.home / ".local/state/agentbox/snapshots"

    def project(self, count):
        top = commit_all(
            make_tree(self.bench.home / f"undo-{count}", count, 2000), self.bench.environment
        )
        subprocess.run(["git", "gc", "-q"], cwd=top, env=self.bench.environment, check=True)
        return top

    def seconds(self, words, folder):
        os.sync()
        start = time.perf_counter()
        subprocess.run(words, cwd=folder, env=self.bench.environment, check=True)
        return time.perf_counter() - start

    def first(self, small, large):
        times = {"small": [], "large": [], "cp": []}
        for _ in range(ROUNDS):
            for name, folder in (("small", small), ("large", large)):
                shutil.rmtree(self.snapshots, ignore_errors=True)
                times[name].append(
                    self.seconds(self.undo, folder) - self.seconds(self.plain, folder)
                )
            times["cp"].append(self.seconds(["cp", "-a", large, "copy"], self.bench.home))
            shutil.rmtree(self.bench.home / "copy")
        small, large, copy = map(statistics.median, times.values())
        row(
            "first snapshot",
            f"{large:.2f} s; cp -a {copy:.2f}",
            large / copy,
            "<= 1.2",
            large <= 1.2 * copy,
        )
        row(
            "the same, a tenth of the files",
            f"{small:.2f} s",
            large / small,
            "<= 12",
            large <= 12 * small,
        )

    def unchanged(self, small, large):
        commands = {"git": [shutil.which("git"), "status"]}
        folders = {"git": large}
        for size, folder in (("small", small), ("large", large)):
            commands |= {size: self.undo, f"plain {size}": self.plain}
            folders |= {size: folder, f"plain {size}": folder}
        ms = self.bench.time_launches(commands, 15, folders)
        small, large = (ms[size] - ms[f"plain {size}"] for size in ("small", "large"))
        ratio = large / 2 / ms["git"]
        figures = f"{large:.0f} ms for a run's two; git status {ms['git']:.0f}"
        row("a snapshot, nothing changed", figures, ratio, "<= 2", ratio <= 2)
        row(
            "the same, a tenth of the files",
            f"{small:.0f} ms",
            large / small,
            "<= 12",
            large <= 12 * small,
        )

    def memory(self, large):
        with open(large / "huge", "wb") as file:
            for _ in range(4096):
                file.write(b"x" * (1 << 20))
        wipe = self.bench.boxed("sh", "-c", "rm -r d* huge", options=UNDO)
        for title, words in (("snapshot and run", wipe), ("undo", [self.bench.agentbox, "undo"])):
            mib = peak_mib(words, large, self.bench.environment)
            row(
                f"{title}, with 4 GiB",
                "MiB at the peak, all files deleted:",
                mib,
                "<= 64 MiB",
                mib <= 64,
            )

    def run(self):
        small, large = self.project(10_000), self.project(100_000)
        self.first(small, large)
        self.unchanged(small, large)
        self.memory(large)
        for folder in (small, large, self.snapshots.parent):
            shutil.rmtree(folder)
