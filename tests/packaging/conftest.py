"""Fixtures for what `./do test-packaging` has built. They borrow the system tests' world."""

import itertools
from pathlib import Path

import pytest

from harness import Caller
from servers import Internet
from world import World

TOP = Path(__file__).resolve().parents[2]
numbers = itertools.count()


@pytest.fixture(scope="session")
def world():
    private = World(keep_visible=TOP)
    yield private
    private.close()


@pytest.fixture(scope="session")
def internet(world):
    return Internet(world)


@pytest.fixture
def user(world):
    """A caller who has no agentbox yet."""
    folder = world.top / f"case-{next(numbers)}"
    folder.mkdir()
    caller = Caller("agentbox", world.user, folder)
    caller.own(folder)
    return caller
