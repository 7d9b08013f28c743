"""Runs the libFuzzer targets: for minutes to find faults, or for seconds and seeded, as a test."""

import argparse
import codecs
import concurrent.futures
import ctypes
import dataclasses
import os
import re
import shutil
import subprocess
import sys
import time
import xml.etree.ElementTree as ElementTree
from pathlib import Path

INPUTS = Path(__file__).resolve().parent / "inputs"
ADDR_NO_RANDOMIZE = 0x0040000
EVERY_RUN = ["-max_len=8192", "-rss_limit_mb=2048", "-close_fd_mask=2", "-print_final_stats=1"]
NOISE = re.compile(r"^(#\d+ |INFO|NOTE|MS:|Base64|stat::|0x..?,|(  |=>)0x|$)|fuzzer::|libc_start")
# Policies can name variables, so the targets get none of the caller's.
ENVIRONMENT = {
    "PATH": "/usr/bin:/bin",
    "ASAN_OPTIONS": "quarantine_size_mb=32:detect_stack_use_after_return=1:print_legend=0",
    "UBSAN_OPTIONS": "halt_on_error=1:print_stacktrace=1",
}


@dataclasses.dataclass
class Target:
    name: str
    inputs: list = dataclasses.field(default_factory=list)
    words: list = dataclasses.field(default_factory=list)
    ci_runs: int = 10000


@dataclasses.dataclass
class Outcome:
    name: str
    seconds: float
    log: str
    failure: str  # empty if there was none


def unescape(text):
    return codecs.decode(text, "unicode_escape").encode("latin-1")


def escape(data):
    """The line of an inputs file for these bytes."""
    return "input " + data.decode("latin-1").encode("unicode_escape").decode()


def read_target(name):
    target = Target(name)
    for line in (INPUTS / f"{name}.txt").read_bytes().replace(b"\n\t", b"").splitlines():
        kind, _, rest = line.partition(b" ")
        if kind == b"input":
            target.inputs.append(unescape(rest))
        elif kind == b"words":
            target.words += map(unescape, rest.split())
        elif kind == b"runs":
            target.ci_runs = int(rest)
        elif kind not in (b"", b"#"):
            sys.exit(f"{name}.txt: a line starts with input, words, runs, # or a tab: {line}")
    return target


def lay_out(target, folder):
    """Writes the kept inputs and the dictionary. Returns the options that name them."""
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "scratch").mkdir(parents=True)
    names = [f"input-{number}" for number in range(len(target.inputs))]
    for name, data in zip(names, target.inputs):
        (folder / name).write_bytes(data)
    spelled = ("".join(f"\\x{byte:02x}" for byte in word) for word in target.words)
    (folder / "words").write_text("".join(f'"{word}"\n' for word in spelled))
    # By name, since the order of a folder differs from one filesystem to the next.
    return ["-dict=words", "-seed_inputs=" + ",".join(names)]


def run_target(target, options):
    folder = options.build / ("ci" if options.ci else "runs") / target.name
    # Relative, since the length of this path moves the stack.
    command = [f"../../tests/fuzz/{target.name}", *EVERY_RUN, *lay_out(target, folder)]
    if options.ci:
        command += ["-seed=1", f"-runs={target.ci_runs}", "-reload=0", "-timeout=300"]
    else:
        corpus = options.build / "corpus" / target.name
        corpus.mkdir(parents=True, exist_ok=True)
        command += [f"-max_total_time={options.seconds}", "-timeout=25", corpus]
    started = time.monotonic()
    with open(folder / "log", "wb") as log:
        status = subprocess.call(
            command, cwd=folder, env=ENVIRONMENT, stdin=subprocess.DEVNULL, stdout=log, stderr=log
        )
    text = re.sub(r"[^\n -~]", " ", (folder / "log").read_text("latin-1"))
    failure = describe_failure(target, folder, text) if status else ""
    return Outcome(target.name, time.monotonic() - started, text, failure)


def describe_failure(target, folder, log):
    lines = [line for line in log.splitlines() if not NOISE.search(line)][-60:]
    for name in re.findall(r"Test unit written to (\S+)", log)[-1:]:
        lines.append(f"The input is {folder / name}. To keep it, add to {target.name}.txt:")
        lines.append(escape((folder / name).read_bytes()))
    return "\n".join(lines) or "it failed without a word"


def summarize(outcome):
    def last(pattern):
        return (re.findall(pattern, outcome.log) or ["?"])[-1]

    runs, edges = last(r"number_of_executed_units: (\d+)"), last(r" cov: (\d+)")
    verdict = f"FAILED\n{outcome.failure}" if outcome.failure else "ok"
    return f"{outcome.name:8} {outcome.seconds:6.1f} s {runs:>10} runs {edges:>5} edges  {verdict}"


def write_report(outcomes, path):
    suite = ElementTree.Element("testsuite", name="fuzz", tests=str(len(outcomes)))
    for outcome in outcomes:
        case = ElementTree.SubElement(
            suite, "testcase", classname="fuzz", name=outcome.name, time=f"{outcome.seconds:.3f}"
        )
        if outcome.failure:
            ElementTree.SubElement(case, "failure").text = outcome.failure
    path.parent.mkdir(parents=True, exist_ok=True)
    ElementTree.ElementTree(suite).write(path, encoding="utf-8")


def parse_options():
    names = sorted(path.stem for path in INPUTS.glob("*.txt"))
    cores = len(os.sched_getaffinity(0))
    parser = argparse.ArgumentParser(prog="./do fuzz", description=__doc__)
    parser.add_argument("build", type=lambda text: Path(text).resolve(), help=argparse.SUPPRESS)
    parser.add_argument("targets", nargs="*", help=f"of {', '.join(names)}; by default all")
    parser.add_argument("--seconds", type=int, default=600, help="for each target (600)")
    parser.add_argument("--jobs", type=int, default=cores, help="targets at once (one a core)")
    parser.add_argument(
        "--ci", action="store_true", help="the kept inputs, then a short seeded run"
    )
    parser.add_argument("--report", type=Path, metavar="FILE", help="write JUnit XML")
    options = parser.parse_intermixed_args()
    for name in set(options.targets) - set(names):
        parser.error(f"there is no target {name}; there are {', '.join(names)}")
    if options.seconds < 1 or options.jobs < 1:
        parser.error("--seconds and --jobs take a number from 1")
    options.targets = list(dict.fromkeys(options.targets)) or names
    return options


def main():
    options = parse_options()
    targets = [read_target(name) for name in options.targets]
    # Addresses feed libFuzzer's choices. Where this is refused, a seeded run varies a little.
    ctypes.CDLL(None).personality(ADDR_NO_RANDOMIZE)
    with concurrent.futures.ThreadPoolExecutor(options.jobs) as pool:
        runs = [pool.submit(run_target, target, options) for target in targets]
        try:
            for run in concurrent.futures.as_completed(runs):
                print(summarize(run.result()), flush=True)
        finally:
            pool.shutdown(cancel_futures=True)
    outcomes = [run.result() for run in runs]
    if options.report:
        write_report(outcomes, options.report)
    return any(outcome.failure for outcome in outcomes)


if __name__ == "__main__":
    sys.exit(main())
