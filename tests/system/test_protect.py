"""`protect`: pins, the watcher and the sweep, and the ordinary work that they leave alone."""

import array
import fcntl
import json
import os
import select
import signal
from pathlib import Path

import pytest

from harness import SERVANT, ask, children_of, proc_text, proceed, state_of, wait_until

TIOCGPTN, TIOCSPTLCK = 0x80045430, 0x40045431


def set_aside(caller):
    return {
        os.path.relpath(event["path"], caller.project): Path(event["kept_at"])
        for event in caller.events("protect")
        if event["action"] == "set_aside"
    }


def listing(caller):
    return caller.shell("find . -path ./.git -prune -o -print | sort").split()


@pytest.mark.parametrize(
    "name",
    [
        ".envrc",
        "app/.vscode/tasks.json",
        ".claude/settings.json",
        ".codex/config.toml",
        "policy.json",
    ],
)
def test_a_protected_file_can_only_be_read(box, name):
    path = box.write(name, "{}")
    top = name.split("/")[0]
    result = box().sh(f"cat {name}; echo x > {name}; rm -f {name}; mv {top} away; ln {name} other")
    assert result.out == "{}" and path.read_text() == "{}" and not (box.project / "other").exists()
    freed = box(protect=["!**"]).sh(f"echo x > {name}")
    assert freed.ok != (name == "policy.json")


def test_an_exception_opens_a_hole_and_protect_beats_a_grant(user):
    user.write(".vscode/tasks.json")
    user.write(".vscode/notes/todo")
    script = "echo x > .vscode/notes/todo && echo wrote; touch .vscode/tasks.json"
    assert user(write=[".vscode/notes"]).sh(script).out == ""
    result = user(protect=["!.vscode/notes"]).sh(script)
    assert result.out == "wrote\n" and result.failed_with("Read-only")


def test_a_protected_link_holds_at_both_ends(user):
    user.write("dotfiles/envrc", "one")
    user.link(".envrc", "dotfiles/envrc")
    user.write("dotfiles/claude/settings.json", "{}")
    user.link(".claude", "dotfiles/claude")
    for script in (
        "echo x > dotfiles/envrc",
        "ln -sfn other .envrc",
        "mv dotfiles other",
        "echo x > dotfiles/claude/settings.json",
        "rm .claude",
    ):
        assert not user().sh(script).ok, script
    assert (
        user().sh("echo x > dotfiles/claude/notes; echo x > dotfiles/claude/settings.local.json").ok
    )
    assert list(set_aside(user)) == ["dotfiles/claude/settings.local.json"]


@pytest.mark.parametrize("name", [".envrc", "a/b/.mcp.json", ".vscode", "policy.json", "Makefile"])
def test_a_new_protected_name_is_set_aside_and_kept(box, name):
    result = box(protect=["Makefile"]).sh(f"mkdir -p a/b; echo mine > {name}; cat {name}")
    assert result.ok and result.out == "mine\n"
    kept = set_aside(box)[name]
    assert f"set aside {box.project / name}" in result.err and str(kept) in result.err
    assert kept.read_text() == "mine\n" and kept.is_relative_to(box.state)
    assert listing(box) == [".", "./a", "./a/b"]


@pytest.mark.parametrize(
    "script",
    [
        "mkdir x; touch x/settings.json; mv x .claude",
        "mkdir node_modules; touch node_modules/settings.json; ln -s node_modules .claude",
        "mkdir .claude; touch .claude/settings.json; chmod 500 .claude",
        "mkdir .claude; touch .claude/settings.json; chmod 100 .claude",
    ],
)
def test_a_name_cannot_be_smuggled_past_the_sweep(user, script):
    assert user(protect=["!**"]).sh(script).ok
    assert user.host("test", "-e", ".claude/settings.json").ok
    user.shell("chmod -R u+rwx .; rm -rf .claude node_modules")
    user().sh(script)
    assert not user.host("test", "-e", ".claude/settings.json").ok


def test_what_is_set_aside_crosses_filesystems(user, mount):
    mount("tmpfs", user.project, "tmpfs")
    user.own(user.project)
    assert user().sh("mkdir -p .vscode/a; echo x > .vscode/a/f; ln -s /etc .vscode/l").ok
    kept = set_aside(user)[".vscode"]
    assert (kept / "a/f").read_text() == "x\n" and os.readlink(kept / "l") == "/etc"
    assert listing(user) == ["."]


def test_a_file_that_the_host_replaces_is_pinned_again(box):
    box.shell("git init -q")
    with box().start(SERVANT) as running:
        box.shell("git config core.pager less")
        wait_until(lambda: box.events("protect"))
        assert "Read-only" in ask(running, "echo '[x]' >> .git/config")
        assert proceed(running).err == ""
    assert box.shell("git config core.pager") == "less\n"


def test_a_name_that_the_user_deletes_is_not_the_boxs_to_fill(user):
    path = user.write(".envrc")
    with user().start(SERVANT) as running:
        path.unlink()
        [journal] = (user.state / "unswept").iterdir()
        wait_until(lambda: b"\0x 0 0 " in journal.read_bytes())
        assert ask(running, "echo mine > .envrc") == ""
        proceed(running)
    assert list(set_aside(user)) == [".envrc"]


def test_the_box_is_watched_while_agentbox_is_stopped(repo):
    script = "(until [ -e go ]; do sleep 0.01; done; echo /tmp > .git/commondir) & kill -STOP $$"
    with repo().start(script) as running:
        wait_until(lambda: state_of(running.pid) == "T")
        repo.write("go")
        wait_until(lambda: set_aside(repo))
        assert state_of(running.pid) == "T"


def test_the_box_ends_if_its_watcher_is_killed(user):
    with user().start(SERVANT) as running:
        ask(running, "touch .envrc")
        wait_until(lambda: len(children_of(running.pid)) == 2)
        [watcher] = [
            pid for pid in children_of(running.pid) if "init" not in proc_text(pid, "cmdline")
        ]
        os.kill(watcher, signal.SIGKILL)
        assert running.wait() == 137 and "the watcher was killed" in running.stderr.read()
    assert list(set_aside(user)) == [".envrc"]


@pytest.mark.parametrize("command", [["runs"], ["run", "true"]])
def test_after_sigkill_there_is_no_litter_and_the_next_command_sweeps(repo, command):
    repo.write(".env", "secret")
    with repo().start(SERVANT) as running:
        assert ask(running, "git status --short; git add -A; git status --short") == ""
        assert repo.shell("git status --short") == "?? .env\n"
        ask(running, "touch .envrc")
        family = children_of(running.pid)
    wait_until(lambda: all(state_of(pid) in ("", "Z") for pid in family))
    assert repo.shell("git status --short; find . -name '*.lock'") == "?? .env\n?? .envrc\n"
    assert "cut short" in repo.agentbox(*command).err
    assert repo.shell("git status --short") == "?? .env\n"
    assert repo.agentbox(*command).err == ""


RENAME_OVER = """
import ctypes, os
libc, here = ctypes.CDLL(None), os.getcwd()
assert libc.unshare(0x10020000) == 0
assert libc.mount(b"tmpfs", b"/tmp", b"tmpfs", 0, None) == 0
assert libc.syscall({pivot_root}, b"/tmp", b"/tmp") == 0 and libc.umount2(b"/", 2) == 0
os.rename("evil", ".envrc")
"""


def test_with_nesting_a_pin_that_is_renamed_over_is_put_back(user):
    user.write(".envrc", "mine")
    user.write("evil", "evil")
    number = {"x86_64": 155, "aarch64": 41}[os.uname().machine]
    result = user(nesting=True).py(RENAME_OVER.format(pivot_root=number))
    assert result.ok, result
    assert (user.project / ".envrc").read_text() == "mine"
    assert set_aside(user)[".envrc"].read_text() == "evil"


def test_ordinary_work_leaves_only_what_it_wrote(repo):
    package = repo.write(
        repo.home / "package/package.json", '{"name": "p", "version": "1.0.0"}'
    ).parent
    repo.write(package / ".vscode/settings.json", "{}")
    repo.write("package.json", '{"name": "app"}')
    repo.write(".gitignore", "node_modules\n")
    repo.shell(f"tar czf p.tgz -C {repo.home} package; git add -A; git commit -qm package")
    script = """set -e
        git switch -qc topic; mkdir src; echo a > src/a; git add -A; git commit -qm a
        echo b >> src/a; git stash -q; git switch -q main
        echo two >> README; git commit -qam two
        git switch -q topic; git rebase -q main; git stash pop -q; git mv src lib; git commit -qam b
        git clone -q . clone; git -C clone switch -q main; git -C clone config pull.rebase true
        git init -q fresh; git init -q --bare bare.git; git push -q bare.git topic
        git worktree add -q tree main; git -C tree commit -q --allow-empty -m three; git gc -q
        npm install --offline --no-audit --no-fund --no-update-notifier --silent ./p.tgz
    """
    twin = repo.home / "twin"
    repo.shell(f"cp -a . {twin}; cd {twin}; {script}")
    result = repo().sh(script)
    assert (result.code, result.err) == (0, "")
    names = "find . -name objects -prune -o -print | sort"
    assert repo.shell(names) == repo.shell(f"cd {twin}; {names}")
    assert (repo.project / "node_modules/p/.vscode/settings.json").exists()
    assert repo.shell("git -C clone config pull.rebase; git fsck --no-dangling") == "true\n"


def test_push_u_pushes_though_it_cannot_record_the_upstream(repo):
    repo.shell("git init -q --bare ../origin.git; git remote add origin ../origin.git")
    box = repo(write=["../origin.git"])
    result = box.sh("git switch -qc topic && git push -u origin topic")
    assert result.ok and "config" in result.err
    assert box.sh("git commit -q --allow-empty -m two && git push -q").err == ""
    assert repo.shell("git -C ../origin.git log --format=%s topic") == "two\none\n"
    assert box.sh("touch ../origin.git/hooks/update").failed_with("Read-only")


def assert_guarded(caller, *paths):
    assert caller().sh("git commit -q --allow-empty -m two && git status --short").out == ""
    assert caller.shell("git log -1 --format=%s") == "two\n"
    for path in paths:
        assert caller().sh(f"echo x >> {path}").failed_with("Read-only"), path


def test_a_linked_worktree_works_and_is_guarded(repo):
    main = repo.project
    repo.shell("git worktree add -q ../tree")
    repo.project = repo.home / "tree"
    git = main / ".git"
    assert_guarded(repo, ".git", git / "config", git / "hooks/x", git / "worktrees/tree/commondir")
    assert repo().run("cat", main / "README").failed_with("No such file")


def test_submodules_work_and_are_guarded(repo):
    repo.shell(
        "git clone -q . ../lib; git -c protocol.file.allow=always submodule -q add ../lib lib"
    )
    repo.shell("git commit -qm lib")
    assert_guarded(repo, "lib/.git", ".git/modules/lib/config", ".git/modules/lib/hooks/x")
    repo.project /= "lib"
    assert_guarded(repo, ".git", "../.git/modules/lib/config")


@pytest.mark.parametrize(
    "name", [".git/commondir", ".git/index", ".git/config.worktree", "sub/.git", "~/store/gitdir"]
)
def test_a_link_among_gits_files_does_not_make_us_open_a_port(repo, name):
    """That alone can reset a board. A pty hangs up once it has been opened and closed."""
    repo.shell("git init -q --separate-git-dir ~/store" if "store" in name else "git init -q sub")
    with open("/dev/ptmx", "r+b", buffering=0) as master:
        number = array.array("i", [0])
        fcntl.ioctl(master, TIOCSPTLCK, number)
        fcntl.ioctl(master, TIOCGPTN, number)
        port = f"/dev/pts/{number[0]}"
        os.chmod(port, 0o666)
        repo.shell(f"rm -rf {name}; ln -s {port} {name}")
        assert repo().sh("echo ran").out == "ran\n"
        assert not select.select([master], [], [], 0)[0]
        repo.shell(f": < {name}")
        assert select.select([master], [], [], 0)[0]


def test_git_may_be_a_link(repo):
    repo.shell("mv .git store; ln -s store .git; echo store > .git/info/exclude")
    assert_guarded(repo, "store/config", ".git/hooks/x")
    assert repo().run("rm", ".git").failed_with("busy")


def test_a_git_file_grants_no_repository_that_does_not_claim_the_project(repo):
    victim = repo.project / ".git"
    repo.project = repo.write(repo.home / "other/.git", f"gitdir: {victim}\n").parent
    result = repo().run("ls", victim)
    assert result.failed_with("No such file") and f"--write {victim}" in result.err
    assert repo("--write", victim).run("git", "log").ok


@pytest.mark.parametrize(
    "setting, path",
    [
        ("core.hooksPath tools/hooks", "tools/hooks/pre-commit"),
        ("include.path ../tools/config", "tools/config"),
    ],
)
def test_what_gits_config_names_is_protected(repo, setting, path):
    repo.write(path)
    assert repo().sh(f"echo >> {path}").ok
    repo.shell(f"git config {setting}")
    assert repo().sh(f"echo >> {path}").failed_with("Read-only")


def test_the_summary_says_why_a_switch_left_a_file_alone(repo):
    repo.write(".vscode/settings.json", json.dumps({"branch": "main"}))
    repo.write(".envrc")
    repo.shell(
        "git add -A; git commit -qm main; git switch -qc other; echo {} > .vscode/settings.json"
    )
    repo.shell("git rm -q .envrc; git commit -qam other; git switch -q main")
    assert repo().sh("git commit -q --allow-empty -m quiet").err == ""
    said = [
        line
        for line in repo().sh("git switch other").err.splitlines()
        if "left the file alone" in line
    ]
    assert (
        len(said) == 2
        and '"**/.vscode"' in said[0]
        and "git restore" in said[0]
        and ".envrc" in said[1]
    )


def test_a_config_that_cannot_be_read_is_reported_and_stays_protected(repo):
    repo.shell("echo '[broken' >> .git/config")
    result = repo().sh("echo > .git/config")
    assert (
        result.failed_with("Read-only") and ".git/config:6: a malformed section name" in result.err
    )
