"""Measures which lines of src/ the unit and system tests run: coverage.py BUILD [PYTEST ARGUMENTS]

Our processes leave by _exit() or SIGKILL, in a root of their own and under seccomp, so none can
write a profile at its end. In clang's continuous mode the counters are a shared mapping of the
file, made before main().

clang works out some counts by subtraction, which assumes that a call returns once. A few lines
after a fork() are therefore listed though they ran, and a few after an exec() are not listed.

Only this script has tests/ on its module path, so pytest's plugins still find the real `coverage`.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

TOP = Path(__file__).resolve().parents[1]
SOURCES = TOP / "src"


def output_of(*words, **options):
    done = subprocess.run(words, capture_output=True, text=True, **options)
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    return done.stdout


def compile_into(build, profiles):
    """The profiles' path is compiled in, since the tests choose each process's environment."""
    generate = f"-fprofile-instr-generate={profiles}/%c%m.profraw"
    counting = "-fcoverage-mapping -fprofile-update=atomic -mllvm -runtime-counter-relocation"
    shutil.rmtree(build, ignore_errors=True)
    options = ["-Dtests=true", f"-Dc_args={generate} {counting}", f"-Dc_link_args={generate}"]
    options += ["-Db_lto=false", "-Doptimization=2"]
    output_of("meson", "setup", build, *options, env={**os.environ, "CC": "clang"})
    output_of("ninja", "-C", build)


def open_to_every_account(build, profiles):
    """Each program has one profile, which its first run makes."""
    output_of(build / "agentbox", "--version")
    for profile in profiles.iterdir():
        profile.chmod(0o666)
    profiles.chmod(0o755)


def run_tests(build, arguments):
    units = [[build / "tests" / unit.stem] for unit in sorted(TOP.glob("tests/unit/test_*.c"))]
    system = [sys.executable, "-B", "-m", "pytest", "tests/system", "-q", *arguments]
    env = {**os.environ, "AGENTBOX_BUILD": str(build)}
    return all([subprocess.run(words, env=env).returncode == 0 for words in [*units, system]])


def read_lines(build):
    """For each source file, whether each line that has code was run."""
    profile = f"-instr-profile={build}/merged.profdata"
    files = {}
    lcov = output_of("llvm-cov", "export", "-format=lcov", profile, build / "agentbox")
    for record in lcov.splitlines():
        kind, _, value = record.partition(":")
        if kind == "SF":
            lines = files[Path(value).resolve()] = {}
        elif kind == "DA":
            number, count = value.split(",")
            lines[int(number)] = count != "0"
    return {path: lines for path, lines in files.items() if path.is_relative_to(SOURCES)}


def list_unrun(files, listing):
    with listing.open("w") as out:
        for path, lines in sorted(files.items()):
            text = path.read_text().split("\n")
            for number in sorted(number for number, was_run in lines.items() if not was_run):
                print(f"{path.relative_to(TOP)}:{number}:{text[number - 1]}", file=out)


def print_table(files):
    run, total = Counter(), Counter()
    for path, lines in files.items():
        for row in (str(path.parent.relative_to(SOURCES)), "total"):
            run[row] += sum(lines.values())
            total[row] += len(lines)
    print(f"{'folder':16}{'lines':>7}{'unrun':>7}{'run':>8}")
    for row in [*sorted(total.keys() - {"total"}), "total"]:
        print(f"{row:16}{total[row]:7}{total[row] - run[row]:7}{run[row] / total[row]:8.1%}")


def main():
    build = Path(sys.argv[1]).resolve()
    os.chdir(TOP)
    # Not in the build folder, which the tests' other account may be unable to reach.
    with tempfile.TemporaryDirectory(prefix="agentbox-coverage-", dir="/var/tmp") as folder:
        profiles = Path(folder)
        compile_into(build, profiles)
        open_to_every_account(build, profiles)
        have_passed = run_tests(build, sys.argv[2:])
        output_of("llvm-profdata", "merge", "-o", build / "merged.profdata", *profiles.iterdir())
    files = read_lines(build)
    list_unrun(files, build / "unrun.txt")
    print_table(files)
    print(f"The lines that were not run are in {build}/unrun.txt")
    return 0 if have_passed else 1


if __name__ == "__main__":
    sys.exit(main())
