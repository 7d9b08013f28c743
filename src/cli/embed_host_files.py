"""Writes the C table of `doctor --print`. Usage: embed_host_files.py OUTPUT FILE..."""

import sys
from pathlib import Path


def row(file: Path) -> str:
    text = "".join(f"\\{byte:03o}" for byte in file.read_bytes())
    return f'\t{{ "{file.stem}", "{text}" }},\n'


def main(output: str, *files: str) -> None:
    rows = "".join(row(Path(file)) for file in files)
    Path(output).write_text(
        '#include "cli/host_files.h"\n\n'
        f"const struct host_file host_files[] = {{\n{rows}\t{{ 0 }},\n}};\n"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
