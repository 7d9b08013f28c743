"""What the stress tests share."""

import os
from pathlib import Path

from harness import children_of

IS_FULL = os.environ.get("AGENTBOX_STRESS") == "full"


def size(small, full):
    return full if IS_FULL else small


def record(text):
    """A figure for whoever runs the tests with -s."""
    print(f"\n{text}")


def is_sanitized(caller):
    return b"__asan_init" in Path(caller.binary).read_bytes()


def descendants(pid):
    return [found for child in children_of(pid) for found in (child, *descendants(child))]
