"""Projects of a given size."""

import os
import subprocess

FILES_PER_FOLDER = 20
KINDS = ("c", "h", "py", "md", "json")


def make_tree(top, count, size=0):
    """Twenty files a folder, twenty folders a folder."""
    for folder_number in range(count // FILES_PER_FOLDER):
        parts = (f"d{folder_number // 20 ** depth % 20}" for depth in (3, 2, 1, 0))
        folder = top.joinpath(*parts)
        folder.mkdir(parents=True)
        for number in range(FILES_PER_FOLDER):
            name = f"{folder}/file{number}.{KINDS[number % len(KINDS)]}"
            fd = os.open(name, os.O_WRONLY | os.O_CREAT, 0o644)
            os.write(fd, name.encode().ljust(size)[:size])
            os.close(fd)
    return top


def commit_all(top, environment):
    script = (
        "git init -q; git add -A; git -c user.name=b -c user.email=b -c gc.auto=0 commit -qm all"
    )
    subprocess.run(["sh", "-ec", script], cwd=top, env=environment, check=True)
    return top


def peak_mib(words, folder, environment):
    """Of the largest process."""
    done = subprocess.run(
        ["/usr/bin/time", "-f", "%M", *words],
        cwd=folder,
        env=environment,
        capture_output=True,
        check=True,
    )
    return int(done.stderr.split()[-1]) / 1024
