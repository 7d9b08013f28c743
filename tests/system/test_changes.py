"""`undo`, `review`, `append`, and the commands that show and settle changes."""

import json
import os
import re
import shutil
import tarfile
import time
from pathlib import Path

import pytest

from forest import describe
from harness import SERVANT, TRACED, ask, proceed
from screen import Screen


def latest(caller):
    return caller.events("start")[0]["run"]


def counts(box, script):
    status = box.caller.home / "status.json"
    result = box.caller.agentbox("run", *box.flags, "--status", status, "--", "bash", "-ec", script)
    assert result.ok, result
    return tuple(json.loads(status.read_text())[key] for key in ("changed", "held"))


def stored_bytes(caller):
    return int(caller.shell(f"du -sb {caller.state}").split()[0])


def test_undo_brings_back_a_days_work(repo):
    repo.write(".gitignore", "build\nnode_modules\n")
    repo.write("node_modules/p/index.js")
    repo.shell(
        "git add -A; git commit -qm two; echo staged >> README; git add README;"
        "echo more >> README;"
        "mkdir -p new/empty build; echo untracked > new/file; chmod 750 new/file; echo o > build/o;"
        "ln -s new/file link; mkfifo pipe; git branch node_modules; touch -d 2020-01-01 build/o"
    )
    status, before = repo.shell("git status"), describe(repo.project, ["node_modules"])
    repo("-p", "claude").sh("git reset --hard; git clean -fdx; rm -rf ./* .[!.]*")
    assert os.listdir(repo.project) == [".git"] and not repo.host("git", "status").ok
    assert "undid" in repo.agentbox("undo").err
    assert describe(repo.project, ["node_modules"]) == before
    assert repo.shell("git status") == status and "node_modules" in repo.shell("git branch")
    assert time.gmtime((repo.project / "build/o").stat().st_mtime).tm_year == 2020
    assert not (repo.project / "node_modules").exists()


def test_undo_is_quiet_and_counts_and_is_off_by_default(box):
    box.write("old", "one")
    assert box(undo=True).sh("echo two > old").err == ""
    assert counts(box(undo=True), "mkdir -p a/b empty; touch a/b/c old; rm old") == (3, 0)
    assert counts(box(undo=True), "touch a/b/c") == (0, 0)
    assert counts(box(), "touch other") == (0, 0)
    assert box.agentbox("undo").ok and sorted(os.listdir(box.project)) == ["old", "other"]


@pytest.mark.parametrize("agent", ["claude", "codex", "copilot", "gemini", "opencode"])
def test_undo_is_on_in_the_agents_presets(user, agent):
    assert counts(user(base=agent), "touch new") == (1, 0)


def test_with_nothing_on_record_the_commands_say_so(user):
    for verb, code in (("undo", 1), ("apply", 1), ("discard", 1), ("diff", 0)):
        result = user.agentbox(verb)
        assert (result.code, result.out) == (code, "") and "no run of this project" in result.err
    assert user.agentbox("undo", "README").refused("no run", "paths go after --")


@pytest.mark.parametrize("verb", ["undo", "apply"])
def test_a_path_changed_since_is_a_conflict_and_force_can_be_undone(user, verb):
    user.write("a", "first"), user.write("b", "first")
    (user(undo=True) if verb == "undo" else user("--review")).sh("echo box > a; echo box > b")
    user.write("b", "mine")
    mine = describe(user.project)
    result = user.agentbox(verb)
    assert result.code == 1 and "b has changed since" in result.err and "a has" not in result.err
    assert describe(user.project) == mine
    assert user.agentbox(verb, "--force").ok
    assert user.shell("cat a b") == ("firstfirst" if verb == "undo" else "box\nbox\n")
    assert user.agentbox("undo").ok and describe(user.project) == mine


def test_a_folder_that_has_gained_files_is_not_lost(user):
    user.write("was-file", "first")
    user(undo=True).sh("rm was-file; mkdir was-file new; touch new/a")
    user.write("new/mine"), user.write("was-file/mine")
    assert "was-file/mine has changed" in user.agentbox("undo").err
    assert "new stays" in user.agentbox("undo", "--", "new").err
    assert os.listdir(user.project / "new") == ["mine"]


def test_git_status_in_between_is_no_conflict_and_no_change(repo):
    assert counts(repo(undo=True), "touch README; git status -s") == (0, 0)
    assert counts(repo("--review"), "touch README; git status -s") == (0, 0)
    repo(undo=True).sh("echo two >> README; git commit -qam two")
    repo.shell("touch -d 2020-01-01 README; git status")
    assert repo.agentbox("undo").ok and repo.shell("git log --format=%s; git status -s") == "one\n"


def test_undo_keeps_objects_that_the_users_later_branch_needs(repo):
    repo(undo=True).sh("echo two >> README; git commit -qam two")
    repo.shell("git branch keep")
    assert repo.agentbox("undo").ok
    assert (
        repo.shell("git fsck; git log --format=%s main; git show keep:README") == "one\none\ntwo\n"
    )


def test_paths_pick_from_a_run(user):
    user("--review").sh("mkdir -p d/e; echo 1 > d/e/a; echo 2 > d/b; echo 3 > c")
    assert user.agentbox("diff", "--", "d/b").out.count("diff --git") == 1
    assert user.agentbox("apply", "--", "d/e/a").ok and user.shell("find . -type f") == "./d/e/a\n"
    assert user.agentbox("discard", "--", "c").ok
    assert user.agentbox("apply", "--", "c").code == 1
    assert user.agentbox("apply").ok and user.shell("find . -type f | sort") == "./d/b\n./d/e/a\n"
    assert user.agentbox("undo", "--", "d/e").ok and user.shell("find . -type f") == "./d/b\n"


def test_review_works_like_the_real_tree_and_leaves_it_alone(box):
    box.write(box.home / ".gitconfig", "[user]\nname = Ada\nemail = ada@example.com\n")
    box.write("src/a", "one\n"), box.write(".envrc", "mine")
    box.shell("git init -q; git add -A; git commit -qm one")
    box.write(".env", "SECRET")
    before = describe(box.project)
    result = box("--review").sh(
        "git mv src lib; git commit -qm two; cat .env .envrc; git status -s; >.envrc"
    )
    assert result.out == "mine" and "Read-only" in result.err and "held back" in result.err
    assert describe(box.project) == before
    assert not box.host("grep", "-r", "SECRET", box.state).ok
    assert "# .git: " in box.agentbox("diff").out
    assert box.agentbox("apply").ok
    assert (
        box.shell("git log --format=%s; git status -s; git fsck; ls") == "two\none\n?? .env\nlib\n"
    )


@pytest.mark.parametrize("files", [3, 1100], ids=["copied", "overlaid"])
def test_changes_to_skipped_folders_are_dropped_under_review(user, files):
    user.shell(
        f"mkdir -p app/node_modules; cd app/node_modules; seq {files} | xargs touch; echo a > 1"
    )
    script = "cd app/node_modules; cat 1; echo b > 1; rm 2; touch new; cat 1; cd ../..; mv app lib"
    before = describe(user.project)
    result = user("--review").sh(script + "; mv lib app")
    assert (result.out, result.err) == ("a\nb\n", "") and describe(user.project) == before


def test_an_exception_inside_a_protected_folder_is_reviewed_too(user):
    note = user.write(".vscode/notes/todo", "first")
    assert counts(user("--review", protect=["!.vscode/notes"]), f"echo x > {note}") == (0, 1)
    assert note.read_text() == "first"


def test_a_single_file_and_a_moved_grant_can_be_reviewed(user):
    file, data = user.write(user.home / "notes", "first"), user.mkdir(user.home / "data")
    box = user(review=[file, {"source": data, "target": "/data"}], workdir="/src")
    assert counts(box, f"echo two > {file}; touch /data/new real") == (0, 2)
    assert "outside the project" in user.agentbox("diff").out
    assert "+two" in user.agentbox("diff", "--", file).out
    assert user.agentbox("apply").ok and file.read_text() == "two\n" and (data / "new").exists()


def test_one_folder_cannot_be_both_written_and_held(user):
    assert (
        user(review=[{"source": ".", "target": "/again"}])
        .sh("true")
        .refused("both let the box write")
    )


@pytest.mark.parametrize("way", ["write", "review", "append"])
def test_what_was_set_aside_is_applied_only_when_named(repo, way):
    repo(**{way: ["."]}).sh(
        "mkdir .vscode; echo task > .vscode/tasks.json;"
        "git init -q sub; echo ../.. > sub/.git/commondir;"
        "echo /etc > .git/commondir; touch plain; echo two >> README"
    )
    run, shown = latest(repo), repo.agentbox("diff").out
    assert "# .vscode/tasks.json: new file; protected; set aside" in shown and "+task" not in shown
    assert "+task" in repo.agentbox("diff", "--", ".vscode").out
    repo.agentbox("apply"), repo.agentbox("apply", run, "--", ".")
    assert (repo.project / "plain").exists() and not (repo.project / ".vscode").exists()
    assert not (repo.project / ".git/commondir").exists()
    assert repo.agentbox("apply", "--", ".vscode/tasks.json").ok
    assert (repo.project / ".vscode/tasks.json").read_text() == "task\n"


def test_resume_goes_on_from_held_changes(user):
    user.write("a", "0\n"), user.write("gone")
    user("--review").sh("echo 1 >> a; rm gone; mkdir d; echo 1 > d/b")
    first = latest(user)
    assert user("--resume", first).sh("echo 2 >> a; ls; cat d/b").out == "a\nd\n1\n"
    assert user.shell("cat a") == "0\n" and "+1" in user.agentbox("diff", first).out
    assert user.agentbox("apply").ok and user.shell("ls; cat a") == "a\nd\n0\n1\n2\n"
    assert user.agentbox("apply").code == 1
    assert user("--resume", first).sh("true").refused("holds no changes")


def test_resume_is_refused_over_a_conflict_or_outside_the_held_grants(user):
    data = user.write(user.home / "data/a", "0").parent
    user(append=[data]).sh(f"echo 1 >> {data}/a")
    run = latest(user)
    assert user("--resume", run, write=[data]).sh("true").refused("does not have under")
    assert user("--resume", run, append=[data]).run("cat", data / "a").out == "01\n"
    user.write(data / "a", "mine")
    assert user("--resume", run, append=[data]).sh("true").refused("has changed since")


def test_append_lets_new_files_arrive_and_holds_the_rest(box):
    data = box.mkdir(box.home / "field, data:1")
    for name in ("edited", "deleted", "opened", "old/a", "again/a"):
        box.write(data / name, "first\n")
    box.shell(f"head -c 8M /dev/urandom > '{data}/large'")
    before = describe(data)
    script = f"""cd '{data}'; echo x >> edited; : >> opened; rm -r deleted old again large
        mkdir -p again new/node_modules; echo n > again/b; echo n > new/node_modules/c
        chmod u+s again/b"""
    assert counts(box(append=[data]), script) == (2, 5)
    assert before.items() <= describe(data).items() and stored_bytes(box) < 1 << 20
    assert (data / "new/node_modules/c").read_text() == "n\n"
    assert (data / "again/b").stat().st_mode & 0o7777 == 0o644
    assert " first\n+x\n" in box.agentbox("diff", "--", data / "edited").out
    assert box.agentbox("apply").ok and sorted(os.listdir(data)) == [
        "again",
        "edited",
        "new",
        "opened",
    ]
    assert box.agentbox("undo").ok and before.items() <= describe(data).items()


def test_thousands_of_files_arrive_around_one_that_cannot(user):
    with user(append=["."]).start(SERVANT) as running:
        ask(running, "mkdir -p {0..9}; echo {0..9}/{1..500} | xargs touch; echo box > 5/250")
        user.write("5/250", "mine")
        assert "held back 1 change" in proceed(running).err
    assert user.shell("find . -type f | wc -l; cat 5/250") == "5000\nmine"


def test_append_never_replaces_what_the_user_made_meanwhile(user):
    with user(append=["."]).start(SERVANT) as running:
        ask(running, "echo box > same")
        user.write("same", "mine")
        assert "held back 1 change" in proceed(running).err
    assert user.agentbox("apply").code == 1 and user.shell("cat same") == "mine"


def test_never_delete_refuses_only_what_could_lose_files(user):
    never = {"delete": [user.mkdir("data")]}
    assert user(never=never).sh("true").refused("never.delete", '"append"')
    assert user(never=never, undo=True).sh("true").refused("never.delete")
    assert (
        user(never=never, append=["data"], write=[user.mkdir("data/sub")])
        .sh("true")
        .refused("never.delete")
    )
    for way in ("append", "review", "read"):
        assert user(never=never, **{way: ["data"]}).sh("true").ok
    assert user("--review", never=never).sh("true").ok


HOSTILE = r"""
    rm -r folder file; ln -s "$1" folder; ln -s "$1/file" file
    cp /bin/true setuid; chmod 6755 setuid; chmod 600 linked; mkfifo fifo; truncate -s 1T sparse
    python3 -c "import socket; socket.socket(socket.AF_UNIX).bind('socket')"
    printf '\033]0;title\a\n' > "$(printf 'name\033[2J')"; echo x > locked; chmod 0 locked
    mkdir -p shut/in; echo x > shut/in/x; chmod 0 shut/in shut
"""


@pytest.mark.parametrize("way", ["write", "review", "append"])
def test_nothing_that_a_box_leaves_reaches_outside(box, way):
    outside = box.write(box.home / "outside/file", "outside").parent
    box.write("folder/file", "inside"), box.write("file", "inside"), box.write("linked", "inside")
    if way != "write":
        os.link(box.project / "linked", outside / "linked")
    first, untouched = describe(box.project), describe(outside)
    assert box(**{way: ["."]}, undo=True).run("bash", "-ec", HOSTILE, "bash", outside).ok
    run = latest(box)
    for words in (["diff"], ["diff", "--stat"]):
        shown = box.agentbox(*words)
        assert shown.ok and "sparse" in shown.out and "\x1b" not in shown.out + shown.err
    if way != "write":
        assert (
            box.agentbox("apply").ok and (box.project / "setuid").stat().st_mode & 0o7777 == 0o755
        )
        assert box.agentbox("undo").ok
    if way != "review":
        assert box.agentbox("undo", run).ok
    assert describe(box.project) == first and describe(outside) == untouched
    assert box.agentbox("gc", "--all").ok and describe(outside) == untouched


def test_a_link_put_in_a_folders_place_since_is_not_followed(user):
    outside = user.write(user.home / "outside/file", "outside").parent
    user.write("folder/file", "first")
    user("--review").sh("echo box > folder/file")
    user().sh(f"rm -r folder; ln -s {outside} folder")
    assert user.agentbox("apply", "--force").refused("behind a link")
    assert user.shell("cat folder/file") == "outside"


def test_on_a_terminal_the_diff_has_colour_a_pager_and_no_codes_of_the_boxs(user):
    user("--review").sh(r"printf 'hello \033[2J\n' > new")
    env = {"PAGER": f"tee {user.home}/paged"}
    with Screen(user, [user.binary, "diff"], env=env) as screen:
        screen.shows(r"+hello \x1b[2J")
        assert screen.exit_status() == 0
    assert "\x1b[32m+hello" in (user.home / "paged").read_text()
    assert "| +1 -0" in user.agentbox("diff", "--stat").out


def test_unchanged_files_cost_no_new_space(user):
    user.shell(
        "head -c 4M /dev/urandom > large; for n in {1..200}; do head -c 20K /dev/urandom > $n; done"
    )
    user(undo=True).sh("echo 0 > counter")
    once = stored_bytes(user)
    for number in range(5):
        user(undo=True).sh(f"touch *; echo {number} >> counter")
    assert once > 7 << 20 and stored_bytes(user) - once < 100 << 10


def test_a_snapshot_asks_the_filesystem_to_share_whole_blocks(user):
    """That is a reflink, on a filesystem that has them."""
    sizes = [20_001, 20_002, 2_000_003]
    for size in [1, *sizes]:
        user.write(str(size), b"x" * size)
    words = ["strace", "-f", "-e", "trace=copy_file_range", *user(undo=True).words("true")]
    trace = user.host(*words, env=TRACED).err
    copies = re.findall(r"copy_file_range\(\d+, \[0\], \d+, \[(\d+)\], (\d+)", trace)
    assert sorted(int(size) for at, size in copies if int(at) % 4096 == 0) == sizes


@pytest.mark.parametrize("flags", [[], ["--review"]])
def test_on_a_full_disk_the_command_does_not_start(user, mount, flags):
    mount("tmpfs", user.mkdir(user.state), "tmpfs", options="size=1m")
    user.own(user.state)
    user.shell("head -c 2M /dev/urandom > large")
    assert user(*flags, undo=True).sh("echo started").refused("No space left", "filesystem.skip")
    assert user(*flags, undo=True, skip=["large"] * (not flags)).sh("echo started").ok != bool(
        flags
    )
    assert stored_bytes(user) < 100 << 10


def test_a_slow_snapshot_shows_progress(user):
    user.shell("for n in {1..30}; do echo $n > $n; done")
    slowly = ["strace", "-fo", "/dev/null", "-e", "inject=pread64:delay_enter=60000"]
    result = user.host(*slowly, *user(undo=True).words("true"), env=TRACED)
    assert result.ok and "taking a snapshot of" in result.err


def test_two_boxes_on_one_project_keep_their_own_records(user):
    user.write("a", "first"), user.write("b", "first")
    with user("--review").start(SERVANT) as one:
        first = latest(user)
        assert user.agentbox("apply", first).refused("has not ended")
        with user("--review").start(SERVANT) as two:
            ask(one, "echo one > a"), ask(two, "echo two > b")
            assert user.agentbox("gc", "--all").ok
            proceed(two)
        proceed(one)
    assert user.agentbox("apply").ok and user.shell("cat a b") == "firsttwo\n"
    assert user.agentbox("apply").ok and user.shell("cat a b") == "one\ntwo\n"


def test_two_boxes_that_write_can_each_be_undone(user):
    user.write("a", "first"), user.write("b", "first")
    with user(undo=True).start(SERVANT) as one:
        first = latest(user)
        ask(one, "echo one > a")
        with user(undo=True).start(SERVANT) as two:
            proceed(one)
            ask(two, "echo two > b")
            proceed(two)
    assert user.agentbox("undo").ok and user.shell("cat a b") == "one\nfirst"
    assert user.agentbox("undo", first).ok and user.shell("cat a b") == "firstfirst"


@pytest.mark.parametrize("way", ["review", "append"])
def test_a_killed_runs_work_is_kept(user, way):
    user.write("old", "first\n")
    with user(**{way: ["."]}).start(SERVANT) as running:
        ask(running, "echo box | tee new >> old")
    user.wait_for_leftovers()
    assert user.agentbox("apply").ok and user.shell("cat old new") == "first\nbox\nbox\n"


def age(caller, days):
    caller.shell(f"find {caller.state} -exec touch -hd '{days} days ago' {{}} +")


def test_gc_frees_old_runs_and_never_held_changes(user):
    user.shell("head -c 3M /dev/urandom > large")
    user("--review").sh("echo held > new")
    user(undo=True).sh("rm large")
    assert "0 runs and 0 snapshots" in user.agentbox("gc").out
    age(user, 8)
    said = user.agentbox("gc").out
    assert "freed 3.0 MiB: 1 run and 1 snapshot" in said and "kept 1 with held changes" in said
    assert stored_bytes(user) < 100 << 10
    assert user.agentbox("apply").ok and user.shell("cat new") == "held\n"


def test_without_gc_snapshots_and_runs_are_bounded(user):
    user(undo=True).sh("touch new")
    [runs] = (user.state / "runs").iterdir()
    for number in range(1005):
        user.write(runs / f"20200101-000000-{number:08}/audit.jsonl")
    age(user, 15)
    assert user().sh("true").ok and len(os.listdir(runs)) == 1000
    assert user.agentbox("undo").code == 1 and os.listdir(user.state / "snapshots") == []


def test_past_10_gib_the_older_runs_changes_are_freed(user):
    user(undo=True).sh("echo one > one")
    older = latest(user)
    user(undo=True).sh("echo two > two")
    # Packs are counted by name, so one file can stand for many.
    [packs] = user.state.glob(f"runs/*/{older}/packs")
    pack = user.write(packs / "large", bytes(16 << 20))
    for numbers, is_kept in ((range(600), True), (range(600, 650), False)):
        for number in numbers:
            os.link(pack, packs / f"{number:016x}")
        assert user.agentbox("gc").ok and ("+one" in user.agentbox("diff", older).out) == is_kept
    assert user.agentbox("undo").ok and os.listdir(user.project) == ["one"]


def test_a_state_directory_of_a_newer_format_is_left_untouched(user):
    user("--review").sh("touch new")
    user.write(user.state / "format", "2\n")
    before = describe(user.state)
    for words in (["diff"], ["apply"], ["discard"], ["undo"], ["gc", "--all"], ["run", "true"]):
        assert user.agentbox(*words).refused("upgrade agentbox")
    assert describe(user.state) == before


def test_a_damaged_list_is_refused_whole(user):
    user("--review").sh("touch a b")
    [held] = user.state.glob("runs/*/*/held")
    os.truncate(held, held.stat().st_size - 10)
    assert user.agentbox("apply").refused("Bad message") and os.listdir(user.project) == []


def test_the_stored_format_still_opens(user, mount):
    """The fixture was made in /var/tmp/fixture, by the commands in fixtures/README."""
    mount("tmpfs", "/var/tmp", "tmpfs")
    with tarfile.open(Path(__file__).parent / "fixtures/state-1.tar.gz") as archive:
        archive.extractall("/var/tmp", numeric_owner=True)
    for path in [Path("/var/tmp/fixture"), *Path("/var/tmp/fixture").rglob("*")]:
        user.own(path)
    user.env["HOME"], user.project = "/var/tmp/fixture", Path("/var/tmp/fixture/project")
    first, second = (run["run"] for run in json.loads(user.agentbox("runs", "--json").out))
    assert "-one\n+two\n" in user.agentbox("diff", first).out
    assert user.agentbox("apply", second).ok and user.agentbox("apply", second, "--", ".envrc").ok
    assert user.agentbox("undo", first).ok
    assert (
        user.shell("cat edited deleted held/new .envrc; readlink link")
        == "one\ngone\nheld\naside\nedited\n"
    )
    assert user("--home", "shared", undo=True).sh("cat ~/note").out == "kept\n"
    shutil.rmtree("/var/tmp/fixture")


@pytest.mark.parametrize("way", ["review", "append"])
@pytest.mark.parametrize("since", ["true", "touch work", "ln -s moved work"])
def test_work_on_a_project_that_has_gone_is_held_and_swept(box, way, since):
    box.project = box.mkdir(box.home / "work/project")
    box.write("old", "first\n")
    with box(**{way: ["."]}).start(SERVANT) as running:
        ask(running, "echo box > new; touch .envrc")
        run, project, box.project = latest(box), box.project, box.home
        box.shell(f"mv work moved; {since}")
        result = proceed(running)
    assert result.ok and "held back" in result.err and "set aside" in result.err
    assert "cut short" not in box.agentbox("runs").err and not (project / "new").exists()
    box.shell("rm -f work; mv moved work")
    assert box.agentbox("apply", run).ok and sorted(os.listdir(project)) == ["new", "old"]


@pytest.mark.parametrize("way", ["write", "review"])
def test_a_killed_run_whose_project_has_gone_is_finished_once(user, way):
    user.project = user.mkdir(user.home / "work/project")
    with user(**{way: ["."]}, undo=True).start(SERVANT) as running:
        ask(running, "echo box > new")
        user.project = user.home
        user.shell("rm -r work; touch work")
    user.wait_for_leftovers()
    assert "cut short" not in user.agentbox("runs").err


def test_force_makes_all_the_folders_that_have_gone_since(user):
    user.write("a/b/c/one", "first"), user.write("a/b/d/two", "first")
    user("--review").sh("echo 1 > a/b/c/one; echo 2 > a/b/d/two")
    user.shell("rm -r a")
    assert user.agentbox("apply").code == 1 and os.listdir(user.project) == []
    assert user.agentbox("apply", "--force").ok and user.shell("cat a/b/*/*") == "1\n2\n"
    assert user.agentbox("undo").ok and os.listdir(user.project) == []


@pytest.mark.parametrize("way", ["write", "review", "append"])
@pytest.mark.parametrize("top", ["deep", "node_modules"])
def test_a_tree_10000_deep_stops_nothing(user, way, top):
    program = f"""
        import os
        open("plain", "w")
        for name in ["{top}"] + ["d"] * 10000:
            os.mkdir(name); os.chdir(name)
    """
    try:
        assert user(**{way: ["."]}, undo=True).py(program).ok
        run = latest(user)
        assert user.agentbox("diff").ok and user.agentbox("runs").err == ""
        assert way != "review" or user.agentbox("apply").ok
        assert (user.project / "plain").exists()
        assert user.agentbox("undo").ok and not (user.project / "plain").exists()
        assert user.agentbox("discard", run).ok and user.agentbox("gc", "--all").ok
        assert stored_bytes(user) < 100 << 10
    finally:
        user.shell(f"rm -rf {top} {user.state}")
