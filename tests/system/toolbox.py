"""Homes with tools in them, for the tests of `filesystem.tools`."""

import sys
from pathlib import Path

ON = {"filesystem": {"tools": True}}
PYTHON = Path(sys.executable).resolve()


def on_path(user, *folders):
    user.env["PATH"] = ":".join([*(str(user.home / name) for name in folders), user.env["PATH"]])


def script(user, path, text):
    return user.write(user.home / path, f"#!/bin/sh\n{text}\n", 0o755)


def binary(user, path):
    return user.write(user.home / path, Path("/bin/echo").read_bytes(), 0o755)


def python(user, path):
    """An installation of its own, which borrows the system's library."""
    prefix = user.home / path
    program = user.write(prefix / "bin" / PYTHON.name, PYTHON.read_bytes(), 0o755)
    user.link(prefix / "bin/python3", PYTHON.name)
    for module in Path("/usr/lib", PYTHON.name).iterdir():
        if module.name != "EXTERNALLY-MANAGED":
            user.link(prefix / "lib" / PYTHON.name / module.name, module)
    return program


def granted(box):
    """The paths that `check` lists as readable."""
    rows = [row.split() for row in box.check().out.splitlines()]
    return {row[1] for row in rows if row[0] == "read"}
