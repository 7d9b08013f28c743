"""Writes files as a C table. Usage: embed.py OUTPUT TABLE FILE...

A row has a file's name without its ending, its group, and its text. The group is its folder under
policies/, or "core".
"""

import sys
from pathlib import Path


def row(file: Path) -> str:
    group = "core" if file.parent.name == "policies" else file.parent.name
    text = "".join(f"\\{byte:03o}" for byte in file.read_bytes())
    return f'\t{{ "{file.stem}", "{group}", "{text}" }},\n'


def main(output: str, table: str, *files: str) -> None:
    rows = "".join(row(Path(file)) for file in files)
    Path(output).write_text(
        '#include "policy/presets.h"\n\n'
        f"const struct preset {table}[] = {{\n{rows}\t{{ 0 }},\n}};\n"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
