"""Measures agentbox beside bubblewrap and a direct connection. docs/performance.md has the method.

Usage: bench.py BUILD_FOLDER [launch] [tunnel] [memory] [serial] [guard] [snapshot] [inspection]
                [limits] [doctor] [queue]
"""

import os
import random
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

from guard_bench import GuardBench
from inspection_bench import InspectionBench
from limits_bench import LimitsBench
from queue_bench import QueueBench
from report import pss_kib, row
from serial_bench import SerialBench
from snapshot_bench import SnapshotBench
from world import SYSTEM_PATH, WEB, World

LAUNCHES = 400
TRANSFERS = 9
PARTS = (
    "launch",
    "tunnel",
    "memory",
    "serial",
    "guard",
    "snapshot",
    "inspection",
    "limits",
    "doctor",
    "queue",
)
HOST, PORT = "bench.test", "9000"
ALLOW = ["--allow", f"{HOST}:{PORT}"]


class Bench:
    def __init__(self, world, build, account):
        self.world, self.account = world, account
        self.agentbox = str(world.install(build / "agentbox"))
        self.stream = str(world.install(build / "stream"))
        self.home = world.top / account.name
        self.project = self.home / "project"
        self.project.mkdir(parents=True)
        for folder in (self.home, self.project):
            os.chown(folder, account.uid, account.gid)
        self.environment = {"PATH": SYSTEM_PATH, "HOME": str(self.home)}
        self.options = dict(cwd=self.project, env=self.environment, text=True, **account.become())

    def boxed(self, *words, options=()):
        return [self.agentbox, "run", *options, "--", *words]

    def bubblewrap(self):
        """The mounts of the default preset, and the same namespaces."""
        words = [
            shutil.which("bwrap"),
            "--unshare-all",
            "--die-with-parent",
            "--new-session",
            "--proc",
            "/proc",
            "--dev",
            "/dev",
        ]
        for path in "/usr /etc /opt /sys /bin /sbin /lib /lib32 /lib64 /libx32".split():
            if os.path.islink(path):
                words += ["--symlink", os.readlink(path), path]
            elif os.path.exists(path):
                words += ["--ro-bind", path, path]
        for name in "passwd group hosts resolv.conf nsswitch.conf".split():
            words += ["--ro-bind", f"/etc/{name}", f"/etc/{name}"]
        for path in ("/tmp", "/var/tmp", "/run", "/dev/shm", str(self.home)):
            words += ["--tmpfs", path]
        project = str(self.project)
        return words + [
            "--ro-bind",
            project,
            "/run/agentbox",
            "--bind",
            project,
            project,
            "/bin/true",
        ]

    def time_launches(self, commands, rounds=LAUNCHES, folders={}):
        """In a child that has become the account, so that nothing else is in the measurement."""
        quiet = [(os.POSIX_SPAWN_OPEN, fd, "/dev/null", os.O_RDWR, 0) for fd in (0, 1)]
        samples = {name: [] for name in commands}
        order, shuffler = list(commands), random.Random(1)
        for _ in range(rounds):
            shuffler.shuffle(order)
            for name in order:
                os.chdir(folders.get(name, self.project))
                start = time.perf_counter()
                pid = os.posix_spawn(
                    commands[name][0], commands[name], self.environment, file_actions=quiet
                )
                status = os.waitpid(pid, 0)[1]
                samples[name].append((time.perf_counter() - start) * 1000)
                assert status == 0, f"{name} failed"
                # The kernel clears namespaces away afterwards; that is not the next one's cost.
                time.sleep(0.01)
        return {name: statistics.median(times) for name, times in samples.items()}

    def as_account(self, function):
        if os.fork():
            assert os.wait()[1] == 0
            return
        if self.account.become():
            os.setgroups([])
            os.setgid(self.account.gid)
            os.setuid(self.account.uid)
        function()
        os._exit(0)

    def snapshot(self):
        self.as_account(SnapshotBench(self).run)

    def inspection(self):
        InspectionBench(self).run()

    def limits(self):
        self.as_account(LimitsBench(self).run)

    def queue(self):
        self.as_account(QueueBench(self).run)

    def guard(self):
        self.as_account(GuardBench(self).run)

    def launch(self):
        self.as_account(self.compare_launches)

    def compare_launches(self):
        ms = self.time_launches(
            {
                "none": ["/bin/true"],
                "bubblewrap": self.bubblewrap(),
                "plain": self.boxed("/bin/true"),
                "network": self.boxed("/bin/true", options=ALLOW),
            }
        )
        for name, title, target in (("plain", "no network", 1.0), ("network", "one host", 1.25)):
            ratio = ms[name] / ms["bubblewrap"]
            row(
                f"launch as {self.account.name}, {title}",
                f"{ms[name]:.2f} ms; bubblewrap {ms['bubblewrap']:.2f}, no box {ms['none']:.2f}",
                ratio,
                f"<= {target}",
                ratio <= target,
            )

    def tunnel(self):
        with self.world.on_the_internet():
            server = subprocess.Popen([self.stream, "serve", PORT], stdout=subprocess.PIPE)
        direct = [self.stream, HOST, PORT]
        speeds = {"direct": [], "boxed": []}
        try:
            server.stdout.readline()
            for _ in range(TRANSFERS):
                for name, words in (
                    ("direct", direct),
                    ("boxed", self.boxed(*direct, options=ALLOW)),
                ):
                    speeds[name].append(float(subprocess.check_output(words, **self.options)))
        finally:
            server.kill()
            server.wait()
        boxed, plain = statistics.median(speeds["boxed"]), statistics.median(speeds["direct"])
        row(
            "one tunnel",
            f"{boxed:.0f} MiB/s; direct {plain:.0f}",
            boxed / plain,
            ">= 0.8",
            boxed / plain >= 0.8,
        )

    def doctor(self):
        def measure():
            ms = self.time_launches({"doctor": [self.agentbox, "doctor"]}, rounds=40)["doctor"]
            row("doctor", f"{ms:.0f} ms", ms / 1000, "<= 1 s", ms <= 1000)

        self.as_account(measure)

    def serial(self):
        SerialBench(self).run()

    def memory(self):
        """With the gateway running, after it has carried a connection."""
        with self.world.listen(WEB) as server:
            port = server.getsockname()[1]
            script = f"exec 3<>/dev/tcp/{HOST}/{port}; read -r <&3; echo idle; read -r"
            box = subprocess.Popen(
                self.boxed("bash", "-c", script, options=["--allow", f"{HOST}:{port}"]),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                **self.options,
            )
            with server.accept()[0] as peer:
                peer.sendall(b"hello\n")
                box.stdout.readline()
                children = Path(f"/proc/{box.pid}/task/{box.pid}/children").read_text().split()
                sizes = [pss_kib(pid) for pid in [box.pid, *children]]
                box.communicate("\n")
        mib = sum(sizes) / 1024
        row(
            "idle memory, with network",
            f"PSS in KiB: {' + '.join(map(str, sizes))}",
            mib,
            "<= 4 MiB",
            mib <= 4,
        )


def main(build, *parts):
    world = World(keep_visible=build)
    try:
        with open("/etc/hosts", "a") as hosts:
            hosts.write(f"{WEB} {HOST}\n")
        bench = Bench(world, Path(build), world.user)
        for part in parts or PARTS:
            if part == "memory" and not world.is_root:
                print("idle memory: only root can look at init and the gateway")
                continue
            getattr(bench, part)()
            if part == "launch" and world.is_root:
                Bench(world, Path(build), world.root).launch()
    finally:
        world.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
