"""Writes files as a C table. Usage: embed.py OUTPUT shipped_presets|host_files FILE...

A preset's row has the file's name without its ending, its group, and its text. The group is its
folder under policies/, or "core". A host file is seldom needed, so its text is compressed.
"""

import sys
import zlib
from pathlib import Path


def literal(data: bytes) -> str:
    return '"' + "".join(f"\\{byte:03o}" for byte in data) + '"'


def preset_row(file: Path) -> str:
    group = "core" if file.parent.name == "policies" else file.parent.name
    return f'"{group}", {literal(file.read_bytes())}'


def host_file_row(file: Path) -> str:
    text = file.read_bytes()
    packed = zlib.compress(text, 9)
    return f"{literal(packed)}, {len(packed)}, {len(text)}"


TABLES = {
    "shipped_presets": ("policy/presets.h", "preset", preset_row),
    "host_files": ("cli/host_files.h", "host_file", host_file_row),
}


def main(output: str, table: str, *files: str) -> None:
    header, kind, row = TABLES[table]
    rows = "".join(f'\t{{ "{file.stem}", {row(file)} }},\n' for file in map(Path, files))
    Path(output).write_text(
        f'#include "{header}"\n\nconst struct {kind} {table}[] = {{\n{rows}\t{{ 0 }},\n}};\n'
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
