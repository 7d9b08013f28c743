"""`limits` under cgroup v2: for root, in a cgroup delegated by hand, and from systemd."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from conftest import UID
from harness import wait_until
from hogs import BUSY, FORK_BOMB, SLEEPERS, STUBBORN, memory_hog

ROOT = Path("/sys/fs/cgroup")
MIB = 1 << 20


def delegate(name):
    (ROOT / "cgroup.subtree_control").write_text("+memory +cpu +pids")
    folder = ROOT / name
    folder.mkdir()
    for name in (".", "cgroup.procs", "cgroup.subtree_control", "cgroup.threads"):
        os.chown(folder / name, UID, UID)
    return folder


def started_in(caller, folder):
    """Options that move a new process there while it is still root's."""

    def enter():
        (folder / "cgroup.procs").write_text("0")
        os.setgid(caller.account.gid)
        os.setuid(caller.account.uid)

    return {"preexec_fn": enter, "user": None, "group": None}


@pytest.fixture(params=["root", "delegated"])
def limited(request, root, stranger):
    caller = root if request.param == "root" else stranger

    def run(script, **limits):
        options = {}
        if caller is stranger:
            options = started_in(caller, delegate(f"given-{len(list(ROOT.iterdir()))}"))
        result = caller("--status", "status", limits=limits).sh(script, **options)
        assert not list(ROOT.glob("**/agentbox-*"))
        return result, json.loads((caller.project / "status").read_text())

    return run


def test_a_fork_bomb_cannot_fork(limited):
    result, status = limited(FORK_BOMB, processes=20)
    assert "refused" in result.out and status["reason"] == "exit"
    assert limited(f"exec {SLEEPERS}", processes=20)[0].out == "19\n"


def test_a_memory_hog_is_killed_whole(limited):
    result, status = limited(memory_hog(4), memory="48M")
    assert (result.code, status["reason"]) == (137, "memory")
    assert 40 * MIB < status["peak_memory_bytes"] <= 49 * MIB
    result, status = limited(memory_hog(1, then=""), memory="48M")
    assert result.ok and status["peak_memory_bytes"] > 20 * MIB


def test_a_busy_loop_is_throttled_and_then_killed(limited):
    result, status = limited(BUSY, cpus=0.25, cpu_time=1)
    assert (result.code, status["reason"]) == (137, "cpu_time")
    assert 1 <= status["cpu_seconds"] < status["wall_seconds"] / 3


def test_a_full_tmp_and_a_stubborn_child(limited):
    result, _ = limited("head -c 9M /dev/zero > /tmp/a", scratch="8M", memory="48M")
    assert result.failed_with("No space left")
    result, status = limited(STUBBORN, timeout=2, memory="48M")
    assert (result.code, result.out, status["signal"]) == (124, "", 9)


def test_what_a_killed_agentbox_leaves_is_removed_by_the_next(root):
    with root(limits={"memory": "48M"}).start("read"):
        (left,) = ROOT.glob("agentbox-*")
    wait_until(lambda: "populated 0" in (left / "cgroup.events").read_text())
    assert "48M (a cgroup, exact)" in root(limits={"memory": "48M"}).check().out
    wait_until(lambda: root(limits={"memory": "48M"}).run("true").ok and not left.exists())


def test_a_box_does_not_step_out_of_its_callers_own_limits(root):
    (ROOT / "cgroup.subtree_control").write_text("+memory +pids")
    (ROOT / "job").mkdir()
    (ROOT / "job/pids.max").write_text("30")
    box = root(limits={"processes": 90})
    assert int(box.sh(f"exec {SLEEPERS}", **started_in(root, ROOT / "job")).out) < 30


def test_systemds_user_manager_is_asked(stranger):
    stranger.account.uid = stranger.account.gid = 65534
    runtime = Path("/run/user/65534")
    service = delegate("user@65534.service")
    for folder in (runtime, Path("/run/systemd/system")):
        folder.mkdir(parents=True, exist_ok=True)
    subprocess.run(["chown", "-R", "65534:65534", runtime, service, stranger.folder], check=True)
    stranger.env["XDG_RUNTIME_DIR"] = str(runtime)
    (service / "shell").mkdir()
    words = ["/lib/systemd/systemd", "--user", "--unit=dbus.socket"]
    options = stranger.options(stdout=None, stderr=None, **started_in(stranger, service))
    manager = subprocess.Popen(words, **options)
    try:
        wait_until((runtime / "bus").exists)
        wait_until(
            lambda: stranger.host("busctl", "--user", "status", "org.freedesktop.systemd1").ok
        )
        box = stranger("--status", "status", limits={"memory": "48M"})
        inside = started_in(stranger, service / "shell")
        assert "48M (a cgroup, exact)" in stranger(limits={"memory": "48M"}).check(**inside).out
        assert box.sh(memory_hog(4), **inside).code == 137
        assert (
            json.loads((stranger.project / "status").read_text())["peak_memory_bytes"] <= 49 * MIB
        )
    finally:
        manager.kill()
        manager.wait()
        Path("/run/systemd/system").rmdir()
