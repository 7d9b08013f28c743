"""What the benchmarks share."""

from pathlib import Path


def pss_kib(pid, key="Pss:", file="smaps_rollup"):
    lines = Path(f"/proc/{pid}/{file}").read_text().splitlines()
    return sum(int(line.split()[1]) for line in lines if line.startswith(key))


def row(title, figures, result, target, met):
    verdict = "met" if met else "MISSED"
    print(f"{title:<32}{figures:<48}{result:>7.2f}  {target:<13} {verdict}", flush=True)
