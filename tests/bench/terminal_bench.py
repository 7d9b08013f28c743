"""What the escape filter costs, beside an unfiltered pty; and what the panel costs."""

import contextlib
import os
import pty
import signal
import statistics
import subprocess
import time
import tty

from harness import children_of
from report import at_least, at_most, cpu_seconds, in_turns, medians

FILE_BYTES, STREAM_BYTES, ROUNDS, OPENINGS = 64 << 20, 1 << 30, 3, 50
LINE = b"The quick brown fox jumps over the lazy dog, and then does it all over again. \n"


class TerminalBench:
    def __init__(self, bench):
        self.bench = bench

    @contextlib.contextmanager
    def on_terminal(self, words):
        pid, master = pty.fork()
        if not pid:
            tty.setraw(0) if words[0] == "socat" else None
            os.chdir(self.bench.project)
            os.execvpe(words[0], words, {**self.bench.environment, "TERM": "xterm-256color"})
        try:
            yield pid, master
        finally:
            os.kill(pid, signal.SIGTERM)
            os.close(master)
            os.waitpid(pid, 0)

    def read_until(self, master, text):
        seen = b""
        while text not in seen:
            seen += os.read(master, 1 << 16)

    def mib_per_second(self, words):
        with self.on_terminal(words) as (_, master):
            start = time.perf_counter()
            counted = subprocess.run(["wc", "-c"], stdin=master, capture_output=True).stdout
            assert int(counted.split()[0]) >= STREAM_BYTES
            return STREAM_BYTES / (1 << 20) / (time.perf_counter() - start)

    def stream(self):
        text = self.bench.home / "text"
        text.write_bytes(LINE * (FILE_BYTES // len(LINE) + 1))
        cat = ["cat", *[str(text)] * (STREAM_BYTES // FILE_BYTES)]
        commands = {
            "agentbox": self.bench.boxed(*cat, options=["--read", str(text)]),
            "socat": ["socat", "-u", "-b65536", f"EXEC:{' '.join(cat)},pty", "STDOUT"],
        }
        speed = medians(
            in_turns(ROUNDS, commands, lambda name: self.mib_per_second(commands[name]))
        )
        text.unlink()
        figures = f"{speed['agentbox']:.0f} MiB/s; through an unfiltered pty {speed['socat']:.0f}"
        at_least("cat to a terminal", figures, speed["agentbox"] / speed["socat"], 0.8)

    def opening_ms(self, master):
        start = time.perf_counter()
        os.write(master, b"\x1d")
        self.read_until(master, b"Nothing is waiting")
        ms = (time.perf_counter() - start) * 1000
        os.write(master, b"\x1b")
        self.read_until(master, b"ready")
        return ms

    def panel(self):
        words = self.bench.boxed("bash", "-c", r"printf '\e[?1049h\e[Hready'; exec cat")
        with self.on_terminal(words) as (pid, master):
            self.read_until(master, b"ready")
            times = [self.opening_ms(master) for _ in range(OPENINGS)]
            figures = f"median {statistics.median(times):.1f} ms; the slowest of {OPENINGS}:"
            at_most("opening the panel", figures, max(times), 50, " ms")
            time.sleep(1)
            ours = [pid, *children_of(pid)]
            before = cpu_seconds(ours)
            time.sleep(3)
            at_most("a closed panel", "ms of CPU in 3 s:", (cpu_seconds(ours) - before) * 1000, 0)

    def run(self):
        self.stream()
        self.panel()
