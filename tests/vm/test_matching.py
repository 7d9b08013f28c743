"""Which USB devices a policy gives a box."""

import json
import subprocess
from pathlib import Path

import pytest

from board import make_drive
from harness import proceed, wait_until

LOOK = "shopt -s nullglob; echo /media/*/* /dev/tty[AU]* /dev/hidraw* /dev/sd* /dev/bus/usb/*/*"


@pytest.mark.parametrize(
    "device, seen",
    [
        ({"usb": {"port": "1-1"}}, "/dev/ttyACM0"),
        ({"usb": {"port": "2-1"}}, "/media/tester/SECOND"),
        ({"usb": {"port": "3-1"}}, "/media/tester/BEHIND /dev/ttyUSB0"),
        ({"usb": {"port": "3-1.2"}}, "/dev/ttyUSB0"),
        ({"usb": {"port": "3-1"}, "kinds": ["hid"]}, "/dev/hidraw0"),
        ({"usb": {"id": "2E8A:*"}}, "/media/tester/SECOND /dev/ttyACM0"),
        ({"usb": {"id": "46f4:0001", "serial": "BESIDE"}}, "/media/tester/BESIDE"),
        ({"usb": {"id": "2e8a:000a", "port": "2-1"}}, ""),
        ({"nodes": ["/dev/hidraw*", "/dev/sd*", "/dev/sg*"]}, "/dev/hidraw0"),
        ({"serial": "/dev/ttyACM0", "target": "/dev/ttyUSB7"}, "/dev/ttyUSB7"),
    ],
    ids=str,
)
def test_only_what_matches_appears(user, board, device, seen):
    assert user(devices={"it": device}).sh(f"{LOOK} /dev/sg*").out.strip() == seen


def test_a_drive_is_the_real_one_and_runs_nothing(user):
    script = "cd /media/tester/SECOND && grep SECOND /proc/mounts && cp /bin/true t.exe && ./t.exe"
    result = user("--device", "stick=usb:2-1").sh(script)
    assert " vfat rw,nosuid,nodev,noexec" in result.out and result.code == 126
    assert user.host("/media/tester/SECOND/t.exe").ok


def test_a_drive_that_holds_the_project_or_is_listed_in_never_stays_out(user):
    for_stick = ("--device", "stick=usb:2-1")
    refused = user(*for_stick, never={"write": "/media"}).sh(LOOK)
    assert refused.out == "\n" and "covered by never" in refused.err
    project = Path("/media/tester/SECOND/project")
    project.mkdir()
    result = user(*for_stick).sh("ls ..", cwd=project)
    assert result.out == "project\n" and "holds your system, your home or the project" in result.err


def test_libusb_opens_only_the_granted_device(user, board):
    program = """if True:
        import os, usb.core
        for device in usb.core.find(find_all=True):
            try:
                print("%04x" % device.ctrl_transfer(0x80, 6, 0x100, 0, 18)[10], end=" ")
            except usb.core.USBError:
                pass
        print(flush=True, end="")
        os._exit(0)  # pyusb with libusb 1.0.26 crashes at exit once it has met a missing node
    """
    assert len(user.host("python3", "-c", program).out.split()) > 5
    raw = {"probe": {"usb": {"id": "2e8a:000a"}, "kinds": ["raw"]}}
    granted = user(devices=raw).py(program)
    assert granted.out == "000a ", granted
    assert user("--device", "pico=usb:1-1").py(program).out == ""


@pytest.mark.parametrize(
    "node, what",
    [
        ("/dev/sda", "a disk"),
        ("/dev/sg0", "a disk"),
        ("/dev/mem", "memory"),
        ("/dev/vcs", "a console"),
    ],
)
def test_nodes_never_grants_memory_or_a_disk(root, node, what):
    assert root(devices={"it": {"nodes": node}}).sh("true").refused(f"is {what}")


def test_devices_lists_each_with_a_policy_that_grants_it(user, board):
    listed = {
        device["port"]: device for device in json.loads(user.agentbox("devices", "--json").out)
    }
    assert set(listed) == {"1-1", "2-1", "3-1", "3-1.1", "3-1.2", "3-1.3", "3-2"}
    assert (listed["1-1"]["id"], listed["1-1"]["serial"], listed["3-1"]["hub"]) == (
        "2e8a:000a",
        "BOARD",
        True,
    )
    for port, node in (("1-1", "/dev/ttyACM0"), ("3-1.3", "/dev/hidraw0")):
        assert user(**listed[port]["policy"]).sh(LOOK).out == f"{node}\n"
    assert json.dumps(listed["1-1"]["policy"], separators=",:") in user.agentbox("devices").out


def test_it_works_without_a_udev_daemon(root, unplugged):
    subprocess.run(["udevadm", "control", "--stop-exec-queue"], check=True)
    try:
        with root("--device", "pico=usb:1-1").start(
            "until ls /dev/serial/by-id; do sleep 0.1; done"
        ) as running:
            unplugged.start()
            assert proceed(running).out == "usb-Test_Lab_Board_BOARD-if00\n"
    finally:
        subprocess.run(["udevadm", "control", "--start-exec-queue"], check=True)


def test_a_drive_that_no_one_mounts_goes_to_udisks_or_the_reason_is_given(root, unplugged):
    box = root("--device", "pico=usb:1-1")
    unplugged.bootloader.plug(make_drive(Path("/tmp/flash"), "RPI-RP2"))
    reason = box.sh("until grep udisks /run/agentbox/devices; do sleep 0.2; done")
    assert "nothing has mounted the drive" in reason.err and "Error connecting" in reason.err

    Path("/run/dbus").mkdir()
    Path("/var/lib/udisks2").mkdir()
    with subprocess.Popen(["dbus-daemon", "--system", "--nofork"]) as bus:
        wait_until(Path("/run/dbus/system_bus_socket").exists)
        with subprocess.Popen(["/usr/libexec/udisks2/udisksd", "--no-debug"]) as udisks:
            try:
                wait_until(lambda: "RPI-RP2" in root.host("udisksctl", "dump").out)
                either = "ls -d /media/root/* || grep udisks /run/agentbox/devices"
                wait = f"until {either}; do sleep 0.2; done"
                assert box.sh(wait).out == "/media/root/RPI-RP2\n"
            finally:
                udisks.kill()
                bus.kill()
