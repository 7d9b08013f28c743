"""How soon the panel is on the screen after its key, and what it costs while it is closed."""

import statistics
import time

import pexpect

from harness import children_of
from report import cpu_seconds, row

OPENINGS = 20
IDLE_SECONDS = 10
WORK = "for n in $(seq 1000); do echo $n > file-$n; done; sleep 3; echo ready; read -r"


class PanelBench:
    def __init__(self, bench):
        self.bench = bench

    def opening_ms(self, box):
        start = time.perf_counter()
        box.send("\x1d")
        box.expect_exact(" close")
        ms = (time.perf_counter() - start) * 1000
        box.send("q")
        box.expect(pexpect.TIMEOUT, timeout=0.7)
        box.expect(".*")
        return ms

    def run(self):
        folder = self.bench.project / "panel"
        folder.mkdir()
        words = self.bench.boxed("bash", "-c", WORK)
        env = {**self.bench.environment, "TERM": "xterm-256color", "LANG": "C.UTF-8"}
        with pexpect.spawn(words[0], words[1:], cwd=folder, env=env) as box:
            box.delaybeforesend = None
            box.expect_exact("ready")
            ms = statistics.median(self.opening_ms(box) for _ in range(OPENINGS))
            ours = [box.pid, *children_of(box.pid)]
            before = cpu_seconds(ours)
            time.sleep(IDLE_SECONDS)
            percent = (cpu_seconds(ours) - before) / IDLE_SECONDS * 100
            box.sendline()
            box.expect(pexpect.EOF)
        row("the panel", "ms from its key to its last line", ms, "< 50", ms < 50)
        row("a closed panel", "our processes' CPU, in % of a core", percent, "< 0.1", percent < 0.1)
