"""The cross-build. qemu-user has no seccomp, so its filters are read out and interpreted."""

import json
import re
import struct
import subprocess
import termios
from errno import EAFNOSUPPORT, ENOSYS, EPERM

import pytest

from harness import TOP

BINARIES = {"arm64": TOP / "build/arm64/agentbox", "x86-64": TOP / "build/checked/agentbox"}
ARCHES = {"arm64": 0xC00000B7, "x86-64": 0xC000003E}
ARM32 = 0x40000028
NUMBERS = {
    "clone": (220, 56),
    "execve": (221, 59),
    "ioctl": (29, 16),
    "keyctl": (219, 250),
    "mount": (40, 165),
    "mseal": (462, 462),
    "openat": (56, 257),
    "read": (63, 0),
    "sched_setaffinity": (122, 203),
    "socket": (198, 41),
}
ALLOW, NOTIFY, ERRNO = 0x7FFF0000, 0x7FC00000, 0x50000
NEW_USER, TIOCMGET, AF_INET, AF_VSOCK = 0x10000000, 0x5415, 2, 40
VERDICTS = [
    ("box", "read", [], ALLOW),
    ("box", "openat", [], ALLOW),
    ("box", "mseal", [], ALLOW),
    ("box", "keyctl", [], ERRNO | EPERM),
    ("box", "mount", [], ERRNO | EPERM),
    ("box", "clone", [0], ALLOW),
    ("box", "clone", [NEW_USER], ERRNO | EPERM),
    ("box", "ioctl", [0, termios.TCGETS], ALLOW),
    ("box", "ioctl", [0, termios.TIOCSTI], ERRNO | EPERM),
    ("box", "socket", [AF_INET], ALLOW),
    ("box", "socket", [AF_VSOCK], ERRNO | EAFNOSUPPORT),
    ("nesting", "mount", [], ALLOW),
    ("nesting", "clone", [NEW_USER], ALLOW),
    ("nesting", "keyctl", [], ERRNO | EPERM),
    ("serial", "ioctl", [0, TIOCMGET], NOTIFY),
    ("serial", "read", [], ALLOW),
    ("affinity", "sched_setaffinity", [], ERRNO | EPERM),
    ("affinity", "read", [], ALLOW),
    *(
        (helper, call, [], ALLOW if call == "read" else ERRNO | ENOSYS)
        for helper in ("gateway", "relay", "signer")
        for call in ("read", "openat", "execve")
    ),
]


def filters_in(binary):
    """Both linkers give read-only data an address that is its offset in the file."""
    image = binary.read_bytes()
    symbols = subprocess.check_output(["nm", "--print-size", binary], text=True)
    return {
        name: list(struct.iter_unpack("<HBBI", image[int(start, 16) :][: int(size, 16)]))
        for start, size, name in re.findall(r"^(\w+) (\w+) r (\w+)_code$", symbols, re.M)
    }


def verdict(program, arch, number, arguments=()):
    data = struct.pack("<IIQ6Q", number, arch, 0, *[*arguments, *[0] * 6][:6])
    at = value = 0
    while True:
        code, if_true, if_false, k = program[at]
        at += 1
        if code == 0x06:
            return k
        if code == 0x20:
            (value,) = struct.unpack_from("<I", data, k)
        elif code == 0x54:
            value &= k
        elif code == 0x05:
            at += k
        else:
            holds = {0x15: value == k, 0x25: value > k, 0x35: value >= k, 0x45: value & k}[code]
            at += if_true if holds else if_false


@pytest.mark.parametrize("machine", ARCHES)
def test_the_filters_are_those_of_the_binarys_own_machine(machine):
    """x86-64's, which the system tests try on a kernel, are the control for the interpreter."""
    filters = filters_in(BINARIES[machine])
    for name, call, arguments, expected in VERDICTS:
        number = NUMBERS[call][machine == "x86-64"]
        assert verdict(filters[name], ARCHES[machine], number, arguments) == expected, (name, call)
    for name in {name for name, *_ in VERDICTS}:
        for other in {ARM32, *ARCHES.values()} - {ARCHES[machine]}:
            for number in range(512):
                assert verdict(filters[name], other, number) == ERRNO | ENOSYS, name


def test_it_runs_under_qemu_and_checks_a_policy_as_the_native_one_does(tmp_path):
    def run(machine, *words):
        qemu = ["qemu-aarch64", "-L", TOP / "build/arm64-root"] * (machine == "arm64")
        env = {"PATH": "/usr/bin:/bin", "HOME": str(tmp_path)}
        done = subprocess.run(
            [*qemu, BINARIES[machine], *words], cwd=project, env=env, capture_output=True, text=True
        )
        return done.returncode, done.stdout, done.stderr

    project = tmp_path / "project"
    project.mkdir()
    # The name of a system call is looked up in libseccomp, which is loaded for that.
    good, bad = (json.dumps({"syscalls": {"deny": name}}) for name in ("ptrace", "ptarce"))
    for words, code in (
        (["--version"], 0),
        (["check", "--json", "-p", "claude", "-p", "github", "-p", good], 0),
        (["check", "-p", "default", "-p", bad], 125),
    ):
        result = run("arm64", *words)
        assert result == run("x86-64", *words) and result[0] == code
    code, out, _ = run("arm64", "check", "--allow", "example.com")
    assert code == 0 and str(project) in out and "example.com" in out
