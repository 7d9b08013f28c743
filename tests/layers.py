"""Checks that each folder uses only earlier layers, and that include/ has just what is shared."""

import re
import sys
from pathlib import Path

LAYERS = [
    "base",
    "policy",
    "store",
    "host",
    "confine",
    "worker",
    "files/git",
    "files/rules",
    "files/changes",
    "plan",
    "box net files/view import",
    "devices terminal",
    "monitor",
    "panel queue",
    "cli",
]
RANK = {folder: rank for rank, layer in enumerate(LAYERS) for folder in layer.split()}


def folder_of(name):
    return next(folder for folder in RANK if name.startswith(folder + "/"))


FILES = {
    path: str(path.relative_to(top))
    for top in ("src", "include")
    for path in sorted(Path(top).glob("*/**/*.[ch]"))
}
USES = [
    (path, folder_of(name), used)
    for path, name in FILES.items()
    for used in re.findall(r'#include "(.+)"', path.read_text())
]
faults = [
    f"{path}: {folder}/ may not use {folder_of(used)}/"
    for path, folder, used in USES
    if folder_of(used) != folder and RANK[folder_of(used)] >= RANK[folder]
]
SHARED = {
    used for path, folder, used in USES if folder_of(used) != folder or path.parts[0] != "src"
}
faults += [
    f"{path}: move it to {'include' if name in SHARED else 'src'}/"
    for path, name in FILES.items()
    if path.suffix == ".h" and (name in SHARED) != (path.parts[0] == "include")
]
sys.exit("\n".join(faults) or None)
