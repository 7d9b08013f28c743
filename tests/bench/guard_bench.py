"""Measures what the search for `hide` and `protect` adds to launch, beside ripgrep's own walk."""

import shutil

from report import row
from trees import commit_all, make_tree, peak_mib


class GuardBench:
    def __init__(self, bench):
        self.bench = bench
        self.launch = bench.boxed("/bin/true")

    def project(self, count):
        top = make_tree(self.bench.home / f"guard-{count}", count)
        return commit_all(top, self.bench.environment)

    def run(self):
        ms = self.bench.time_launches(
            {"empty": self.launch, "small": self.launch}, folders={"small": self.project(1000)}
        )
        added = ms["small"] - ms["empty"]
        row(
            "1,000 files",
            f"ms added to a launch of {ms['empty']:.2f}:",
            added,
            "<= 2 ms",
            added <= 2,
        )

        folders = {"large": self.project(100_000), "huge": self.project(1_000_000)}
        commands = dict.fromkeys(["empty", "large", "huge"], self.launch)
        commands["rg"] = [shutil.which("rg"), "--files", "--hidden", "--no-ignore"]
        ms = self.bench.time_launches(commands, 15, {**folders, "rg": folders["large"]})
        large, huge = ms["large"] - ms["empty"], ms["huge"] - ms["empty"]
        ratio = large / ms["rg"]
        row(
            "100,000 files",
            f"{large:.0f} ms added; rg {ms['rg']:.0f}",
            ratio,
            "<= 1.2",
            ratio <= 1.2,
        )
        row("1,000,000 files", f"{huge:.0f} ms added", huge / large, "<= 12", huge / large <= 12)
        mib = peak_mib(self.launch, folders["huge"], self.bench.environment)
        row("1,000,000 files", "MiB at the peak:", mib, "<= 32 MiB", mib <= 32)
        for folder in folders.values():
            shutil.rmtree(folder)
