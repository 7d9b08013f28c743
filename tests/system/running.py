"""A box that goes on running, and takes commands from a test."""

import contextlib

from harness import SERVANT, ask, proceed


class Running:
    def __init__(self, caller, process):
        self.caller, self.process = caller, process

    def __call__(self, command):
        return ask(self.process, command)

    def can(self, command):
        return self(f"({command}) > /dev/null 2>&1 && echo yes") == "yes\n"

    def grant(self, *words):
        return self.caller.agentbox("grant", "it", *words)

    def revoke(self, *words):
        return self.caller.agentbox("revoke", "it", *words)


@contextlib.contextmanager
def running(caller, *flags, **keys):
    with caller("--name", "it", *flags, **keys).start(SERVANT) as process:
        yield Running(caller, process)
        if process.poll() is None:
            proceed(process)


def in_time(attempt):
    """A loaded machine may let two seconds pass before the box has tried."""
    return any(attempt() for _ in range(10))
