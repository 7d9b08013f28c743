"""Rarer things that a box leaves behind, and a sweep that fails."""

import os
import signal
from pathlib import Path

import pytest

import world as machine
from harness import SERVANT, ask, proceed, state_of, wait_until

MS_RDONLY, MS_REMOUNT = 1, 32


@pytest.mark.parametrize(
    "tree, stays",
    [
        ("$PWD/tree", True),
        ("../../tree", True),
        ("$HOME", False),
        ("/etc", False),
        ("$PWD/.git", False),
        ("$PWD/.vscode", False),
        ("$PWD/link", False),
        ("$PWD/tree/../tree", False),
    ],
)
def test_a_new_config_stays_only_with_a_work_tree_that_the_box_could_write(repo, tree, stays):
    script = f"""
        mkdir -p tree new/.git/{{objects,refs}}; ln -s tree link
        echo 'ref: refs/heads/main' > new/.git/HEAD
        echo -e "[core]\\nworktree = {tree}" > draft; mv draft new/.git/config
    """
    result = repo().sh(script)
    assert (repo.project / "new/.git/config").exists() == stays
    assert ("set aside" in result.err) != stays


def test_a_summary_of_many_plants_is_cut_short_and_the_log_is_not(user):
    result = user().sh("for n in {1..12}; do mkdir $n; touch $n/.envrc; done")
    assert "and more like that" in result.err and len(user.events("protect")) == 12
    assert not list(user.project.glob("*/.envrc"))


def test_a_plant_that_cannot_be_set_aside_fails_the_run_and_is_not_forgotten(user):
    with user().start(SERVANT) as running:
        ask(running, "touch .envrc")
        machine.mount(user.project, user.project, flags=machine.MS_BIND)
        try:
            # In a user namespace, a remount has to repeat these.
            kept = os.statvfs(user.project).f_flag & (os.ST_NOSUID | os.ST_NODEV | os.ST_NOEXEC)
            machine.mount(None, user.project, flags=machine.MS_BIND | MS_REMOUNT | MS_RDONLY | kept)
            result = proceed(running)
        finally:
            machine.unmount(user.project)
    assert result.code == 1 and "remove it yourself" in result.err
    assert os.listdir(user.project) == [".envrc"]
    user.wait_for_leftovers()
    assert os.listdir(user.project) == []


def test_only_gits_own_trial_link_stays_in_a_git_directory(repo):
    result = repo().sh("ln -s testing .git/tAAAAAA; ln -s ../README .git/tBBBBBB")
    assert "set aside" in result.err
    assert [path.name for path in repo.project.glob(".git/t??????")] == ["tAAAAAA"]


@pytest.mark.parametrize("left", ["ln -s /etc ~/short", "mkdir ~/short; touch ~/short/kept"])
def test_what_a_box_left_in_its_home_does_not_redirect_a_grant(user, left):
    user.link(user.home / "short", user.write(user.home / "data/file", "mine").parent)
    assert user(home="project").sh(left).ok
    assert user(home="project", read="~/short").sh("cat ~/short/file").out == "mine"


def test_a_secret_whose_event_the_kernel_dropped_is_hidden_all_the_same(user):
    room = int(Path("/proc/sys/fs/inotify/max_queued_events").read_text())
    if room > 1 << 20:
        room = 0  # Too many to fill here; the secret has to be hidden in any case.
    names = [user.write("a"), user.project / "b"]
    with user().start(SERVANT) as running:
        os.kill(running.pid, signal.SIGSTOP)
        wait_until(lambda: state_of(running.pid) == "T")
        for number in range(room // 2 + 1):
            names[number % 2].rename(names[1 - number % 2])
        user.write(".env", "secret"), user.write("plain", "plain")
        os.kill(running.pid, signal.SIGCONT)
        wait_until(lambda: ask(running, "cat .env plain") == "plain")
        assert proceed(running).ok
