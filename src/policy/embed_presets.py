"""Writes the C table of presets. Usage: embed_presets.py OUTPUT PRESET..."""

import sys
from pathlib import Path


def c_string(data: bytes) -> str:
    return '"' + "".join(f"\\{byte:03o}" for byte in data) + '"'


def row(preset: Path) -> str:
    group = "core" if preset.parent.name == "policies" else preset.parent.name
    return f'\t{{ "{preset.stem}", "{group}", {c_string(preset.read_bytes())} }},\n'


def main(output: str, *presets: str) -> None:
    rows = "".join(row(Path(preset)) for preset in presets)
    Path(output).write_text(
        '#include "policy/presets.h"\n\n'
        f"const struct preset shipped_presets[] = {{\n{rows}\t{{ 0 }},\n}};\n"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
