"""What the queue adds to `run --review`, and whether it grows."""

import os
import statistics
import subprocess
import time

from report import pss_kib, row

ROUNDS, BATCH = 5, 100
MANY = 10000


class QueueBench:
    def __init__(self, bench):
        self.bench = bench
        self.project, self.requests, self.results = (
            bench.home / name for name in ("queued", "requests", "results")
        )
        self.options = {"cwd": self.project, "env": bench.environment, "stderr": subprocess.PIPE}
        self.count = 0

    def add(self, count):
        for self.count in range(self.count + 1, self.count + count + 1):
            (self.requests / f"{self.count}.md").write_text("request\n")

    def words(self, *flags):
        return [
            self.bench.agentbox,
            "queue",
            self.requests,
            self.results,
            *flags,
            "--",
            "/bin/true",
        ]

    def ms_each(self, commands):
        start = time.perf_counter()
        for words in commands:
            subprocess.run(words, check=True, stdin=subprocess.DEVNULL, **self.options)
        return (time.perf_counter() - start) * 1000 / BATCH

    def overhead(self):
        plain, queued = [], []
        for _ in range(ROUNDS):
            self.add(BATCH)
            plain.append(
                self.ms_each([self.bench.boxed("/bin/true", options=["--review"])] * BATCH)
            )
            time.sleep(1)
            queued.append(self.ms_each([self.words("--once")]))
        plain, queued = statistics.median(plain), statistics.median(queued)
        figures = f"{queued:.1f} ms; run --review {plain:.1f}"
        row("a queued request", figures, queued - plain, "<= 20 ms", queued - plain <= 20)

    def memory(self):
        """In an empty project, to be quick. Shared pages vary, so only its own count."""
        for name in os.listdir(self.project):
            (self.project / name).unlink()
        sizes = []
        with subprocess.Popen(self.words("--jobs", "2"), **self.options) as queue:
            for count in (BATCH, MANY - BATCH):
                self.add(count)
                for _ in range(count):
                    assert b"it finished" in queue.stderr.readline()
                time.sleep(1)
                sizes.append(pss_kib(queue.pid, "RssAnon:", "status"))
            queue.terminate()
        figures = f"{sizes[1]} KiB after {MANY:,}; {sizes[0]} after {BATCH}"
        row(
            "the queue's memory",
            figures,
            sizes[1] / sizes[0],
            "about 1",
            sizes[1] <= 1.15 * sizes[0],
        )

    def run(self):
        for folder in (self.project, self.requests):
            folder.mkdir()
        for number in range(100):
            (self.project / f"{number}.c").write_text("int x;\n" * 100)
        self.overhead()
        self.memory()
