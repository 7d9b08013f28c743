"""What the benchmarks share."""

from pathlib import Path


def pss_kib(pid):
    lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
    return sum(int(line.split()[1]) for line in lines if line.startswith("Pss:"))


def row(title, figures, result, target, met):
    verdict = "met" if met else "MISSED"
    print(f"{title:<32}{figures:<48}{result:>7.2f}  {target:<13} {verdict}", flush=True)
