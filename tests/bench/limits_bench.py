"""What limits cost a launch, what sampling costs, and `exec` beside `run`."""

import json
import subprocess
import time

from harness import children_of
from report import at_most, cpu_seconds, row

LIMITS = {"memory": "1G", "cpus": 1, "cpu_time": "10m", "processes": 512, "scratch": "1G"}
LIMITED = ["-p", json.dumps({"extends": "default", "limits": LIMITS})]
IDLERS = "for n in $(seq 200); do sleep 600 & done; echo idle; read -r"
IDLE_SECONDS = 10


class LimitsBench:
    def __init__(self, bench):
        self.bench = bench
        self.options = {key: bench.options[key] for key in ("cwd", "env", "text")}

    def run(self):
        bench = self.bench
        words = bench.boxed("bash", "-c", IDLERS, options=[*LIMITED, "--name", "idle"])
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen(words, **pipes, **self.options) as box:
            box.stdout.readline()
            time.sleep(2)
            ours = [box.pid, *children_of(box.pid)]
            before = cpu_seconds(ours)
            time.sleep(IDLE_SECONDS)
            percent = (cpu_seconds(ours) - before) / IDLE_SECONDS * 100
            ms = bench.time_launches(
                {
                    "plain": bench.boxed("/bin/true"),
                    "limited": bench.boxed("/bin/true", options=LIMITED),
                    "exec": [bench.agentbox, "exec", "idle", "/bin/true"],
                }
            )
            box.communicate("\n")
        row("200 idle processes", "our processes' CPU, in % of a core", percent, "< 1", percent < 1)
        for name, title, most in (("limited", "launch with limits", 1.25), ("exec", "exec", 1.0)):
            ratio = ms[name] / ms["plain"]
            figures = f"{ms[name]:.2f} ms; a plain run {ms['plain']:.2f}"
            at_most(title, figures, ratio, most)
