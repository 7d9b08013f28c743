"""`hide` and `skip`: what matches, when, and what git makes of it."""

import os
import subprocess

import pytest

from harness import SERVANT, TRACED, ask, children_of, proceed, state_of, wait_until

SECRET = "TOKEN=hunter2\n"
SHOW = ["!**/.env"]


@pytest.mark.parametrize(
    "name", [".env", "a/b/.env.production", "id_ed25519", "tls/server.key", "privkey.pem", "me.p12"]
)
def test_a_secret_reads_as_empty_and_cannot_be_changed(box, name):
    path = box.write(name, SECRET)
    result = box().sh(f"cat {name}; echo x > {name}; rm {name}; mv {name} n; ln {name} n; cat n")
    assert result.out == "" and "Read-only" in result.err and "busy" in result.err
    assert path.read_text() == SECRET
    assert box(hide=[f"!{name}"]).run("cat", name).out == SECRET


@pytest.mark.parametrize("name", [".env.example", ".env.local.sample", "id_rsa.pub", "cert.pem"])
def test_examples_and_public_files_are_not_hidden(user, name):
    user.write(name, SECRET)
    assert user().run("cat", name).out == SECRET


@pytest.mark.parametrize("rule", ["tmp", "./tmp", "tmp/", "tmp/**", "t?p", "**/tmp", "${PWD}/tmp"])
def test_spellings_of_a_folder_mean_the_same(user, rule):
    user.write("tmp/inner/file", SECRET)
    user.write("kept/file", "kept\n")
    assert user("--hide", rule).sh("ls -A tmp; cat kept/file; touch tmp/x").out == "kept\n"
    assert not (user.project / "tmp/x").exists()


def test_an_exception_opens_a_hole_in_a_hidden_folder(user):
    for name in ("secrets/a", "secrets/deep/b", "secrets/deep/c"):
        user.write(name, name + "\n")
    box = user(hide=["secrets", "!secrets/deep/b"])
    assert (
        box.sh("find secrets -type f | xargs cat; echo new > secrets/deep/b").out
        == "secrets/deep/b\n"
    )
    assert (user.project / "secrets/deep/b").read_text() == "new\n"
    assert user(hide=["!secrets/deep/b", "secrets"]).sh("find secrets -type f").out == ""


def test_patterns_hold_in_every_grant_and_beat_one_inside(user):
    library = user.write(user.home / "library/.env", SECRET).parent
    user.write("secrets/inner/file", SECRET)
    moved = {"source": library, "target": "/data"}
    assert user(read=[moved]).sh("ls -A /data; cat /data/.env").out == ".env\n"
    assert user(read=[moved], hide=SHOW).sh("cat /data/.env").out == SECRET
    assert user(write=["secrets/inner"], hide=["secrets"]).sh("find secrets -type f").out == ""
    assert user(read=[library / ".env"]).run("cat", library / ".env").out == ""


def test_a_rule_holds_under_workdir_and_in_the_system(user):
    user.write(".env", SECRET)
    assert user(workdir="/src").sh("ls -A; cat /src/.env").out == ".env\n"
    assert user().run("cat", "/etc/debian_version").out
    assert user(hide=["/etc/debian_*"]).run("cat", "/etc/debian_version").out == ""


def test_wildcards_in_the_projects_path_are_ordinary_characters(user):
    user.project = user.mkdir(user.home / "my (app) *?[x]")
    user.write(".env", SECRET)
    user.write("app/[id]/notes", SECRET)
    assert user(hide=["app/[id]"]).sh("cat .env app/*/*").out == ""
    assert user(hide=SHOW).sh("cat .env app/*/*").out == 2 * SECRET


def test_skipped_folders_are_not_searched_unless_a_rule_names_a_place_in_them(user):
    name = "node_modules/p/.env"
    user.write(name, SECRET)
    assert user().run("cat", name).out == SECRET
    assert user(skip=["!**/node_modules"]).run("cat", name).out == ""
    assert user(hide=[name]).run("cat", name).out == ""


def test_a_python_environment_called_env_is_no_secret(user):
    user.write(".env/pyvenv.cfg", "home = /usr/bin\n")
    user.write("other/.env/token", SECRET)
    assert user().sh("ls .env; ls other/.env").out == "pyvenv.cfg\n"


def test_a_rule_holds_at_both_ends_of_a_link(user):
    user.write("config/values", SECRET)
    user.link(".env", "config/values")
    user.write("node_modules/shared/.env", SECRET)
    user.link("shared", "node_modules/shared")
    script = "cat .env config/values shared/.env node_modules/shared/.env"
    assert user().sh(script + "; rm .env").failed_with("busy")
    assert user().sh(script).out == ""
    assert user(hide=SHOW).sh(script).out == 4 * SECRET


def test_a_link_cannot_lead_an_exception_elsewhere(user):
    user.write("real/.env", SECRET)
    user.link("fixtures", "real")
    assert user(hide=["!fixtures/.env"]).run("cat", "real/.env").out == ""
    assert user(hide=["!real/.env"]).run("cat", "real/.env").out == SECRET


def test_the_folders_above_cannot_be_renamed_but_files_move_through_them(user):
    user.write("a/b/secret", SECRET)
    user.write("a/b/plain")
    box = user(hide=["a/b/secret"])
    assert box.run("mv", "a", "z").failed_with("busy")
    assert box.run("mv", "a/b", "a/z").failed_with("busy")
    assert box.py("import os; os.rename('a/b/plain', 'plain'); os.link('plain', 'a/again')").ok
    assert user().run("mv", "a", "z").ok


def test_deleting_one_held_folder_releases_no_other(user):
    for name in "abc":
        user.write(f"{name}/.env", SECRET)
    with user().start(SERVANT) as running:
        user.shell("rm -r b")
        assert ask(running, "mv a x; mv c y").count("busy") == 2


def test_3500_matches_and_15_patterns_take_one_walk(user):
    for number in range(3500):
        user.write(f"d{number % 70}/f{number}.s{number % 15}", SECRET)
    box = user(hide=[f"**/*.s{number}" for number in range(15)])
    assert box.sh("cat */* | wc -c; ls */* | wc -l").out == "0\n3500\n"
    trace = user.host("strace", "-e", "trace=openat", user.binary, "check", *box.flags, env=TRACED)
    assert trace.ok and trace.err.count(', "d7", ') == 1


def test_a_file_may_vanish_between_the_search_and_its_mount(user):
    for number in range(20):
        user.write(f"d{number}/.env", SECRET)
    # It stops as it is about to make the box.
    words = ["strace", "-o", "/dev/null", "-e", "inject=socketpair:signal=STOP:when=1"]
    with subprocess.Popen(
        words + user().words("sh", "-c", "cat */.env; ls"), **user.options(env=TRACED)
    ) as tracer:
        wait_until(lambda: stopped_child(tracer.pid))
        user.shell("rm -r d1 d2/.env d3; touch d3; rm d4/.env; echo new > d4/.env")
        os.kill(stopped_child(tracer.pid), 18)
        out, err = tracer.communicate()
    assert tracer.returncode == 0, err
    assert out.split()[:2] == [b"d0", b"d10"]


def stopped_child(pid):
    for child in children_of(pid):
        if state_of(child) in "tT" and children_of(pid) and "inotify" in fd_targets(child):
            return child if "socket" in fd_targets(child) else 0
    return 0


def fd_targets(pid):
    return subprocess.run(["ls", "-l", f"/proc/{pid}/fd"], capture_output=True, text=True).stdout


@pytest.mark.parametrize("name", [".env", "new/deeper/.env"])
def test_a_secret_made_during_the_run_is_hidden(box, name):
    box.shell("git init -q")
    with box().start(SERVANT) as running:
        box.write("plain", SECRET)
        box.write(name, SECRET)
        wait_until(lambda: box.events("protect"))
        assert ask(running, f"cat {name} plain; git status --short") == SECRET + "?? plain\n"
        assert name == ".env" or "busy" in ask(running, "mv new old")
        assert f"hid {box.project / name} as it appeared" in proceed(running).err
    assert (box.project / name).read_text() == SECRET


def test_a_secret_that_an_editor_saves_is_hidden_again(user):
    user.write(".env", SECRET)
    with user().start(SERVANT) as running:
        for number in range(3):
            user.write("draft", SECRET).rename(user.project / ".env")
            wait_until(lambda: len(user.events("protect")) > number)
            assert ask(running, "cat .env") == ""
        assert proceed(running).ok


def test_a_tracked_file_is_spared(repo):
    repo.write(".env.local", SECRET)
    repo.shell("git add -A; git commit -qm env")
    result = repo().sh(
        "git status --short; echo two >> README; git commit -qam two; cat .env.local"
    )
    assert (result.out, result.err) == (SECRET, "")
    assert repo.shell("git show HEAD:.env.local") == SECRET


def test_what_git_checks_out_during_the_run_is_spared(repo):
    repo.shell("git switch -qc other; echo public > test.key; git add -A; git commit -qm key")
    repo.shell("git switch -q main")
    with repo().start(SERVANT) as running:
        ask(running, "git switch -q other; git clone -q . copy")
        repo.write(".env", SECRET)
        wait_until(lambda: repo.events("protect"))
        assert ask(running, "cat test.key copy/test.key .env") == 2 * "public\n"
        proceed(running)
    assert [event["path"] for event in repo.events("protect")] == [str(repo.project / ".env")]


def test_adding_a_hidden_file_to_git_does_not_show_it_to_the_next_run(repo):
    repo.write(".env", SECRET)
    assert repo().sh("git status --short; git add -A; git ls-files").out == "README\n"
    assert repo().sh("git add -f .env; git ls-files").out == ".env\nREADME\n"
    assert repo().sh("cat .env; git show :.env").out == ""
    repo.shell("git add .env")
    result = repo().run("cat", ".env")
    assert result.out == "" and "stays hidden although git now tracks it" in result.err
    assert repo("--hide", f"!{repo.project}/.env").run("cat", ".env").out == SECRET


def test_hiding_a_tracked_file_is_refused_unless_git_is_hidden_too(repo):
    assert repo("--hide", "README").sh("true").refused("README", "git rm --cached", '".git"')
    assert repo(hide=["README", ".git"]).sh("cat README; ls -A .git; echo end").out == "end\n"


def test_a_damaged_index_spares_nothing(repo):
    repo.write(".env", SECRET)
    repo.shell("git add .env; truncate -s 100 .git/index")
    result = repo().run("cat", ".env")
    assert result.ok and result.out == "" and "index: it is damaged" in result.err


def test_check_and_why_show_what_matches(user):
    user.write("a/.env", SECRET)
    user.write(".envrc")
    rows = [line.split()[:4] for line in user().check().out.splitlines()]
    assert ["hidden", str(user.project / "a/.env"), "hide", '"**/.env"'] in rows
    assert ["protected", str(user.project / ".envrc"), "protect", '"**/.envrc"'] in rows
    for question, rule in (
        (("read", "a/.env"), '"**/.env"'),
        (("read", "not/yet/.env"), '"**/.env"'),
        (("write", ".envrc"), "to filesystem.protect"),
        (("write", ".vscode/tasks.json"), '"**/.vscode"'),
        (("write", "policy.json"), "no entry takes that back"),
    ):
        answer = user().why(*question)
        assert answer.code == 1 and rule in answer.out, answer
    assert user().why("read", ".envrc").ok and user(hide=SHOW).why("write", "a/.env").ok


@pytest.mark.parametrize("key", ["hide", "protect", "skip"])
def test_a_malformed_pattern_is_an_error_with_its_line(user, key):
    user.write("p.json", '{"filesystem": {\n"%s": [\n"**/[a"]}}' % key)
    assert user("-p", "p.json").sh("true").refused("p.json:3:1", '"["')


def test_odd_things_in_the_project_do_not_stop_the_search(user):
    user.write("locked/.env", SECRET).parent.chmod(0o100)
    user.write("z/.env", SECRET)
    user.link("loop", "loop")
    user.link("up", ".")
    user.link("z/.env.link", ".env.link")
    user.shell("mkfifo .env.fifo .envrc z/.git; mkdir -p odd/.git; mkfifo odd/.git/{config,index}")
    deep = "import os\nfor _ in range(10000): os.mkdir('d'); os.chdir('d')\nopen('.env', 'w')"
    assert user.host("python3", "-c", deep).ok
    try:
        result = user().sh("chmod 700 locked; cat locked/.env z/.env; find d -name .env; echo end")
        assert result.out == "end\n"
    finally:
        user.shell("chmod 700 locked; rm -rf d")


def limited(user, setting, value, box, script):
    """In a user namespace of its own, so that the machine's limits stay as they are."""
    prelude = f"echo {value} > /proc/sys/user/{setting}; "
    prelude += 'exec unshare -U --map-user=1000 --map-group=1000 "$@"'
    return user.host("unshare", "-Ur", "sh", "-ec", prelude, "sh", *box.words("bash", "-c", script))


@pytest.mark.parametrize(
    "setting, value, fix",
    [
        ("max_inotify_watches", 10, "fs.inotify.max_user_watches"),
        ("max_inotify_instances", 0, "fs.inotify.max_user_instances"),
    ],
)
def test_without_enough_watches_the_run_is_refused(user, setting, value, fix):
    user.shell("mkdir d{1..20}")
    assert limited(user, setting, value, user(), "echo started").refused(fix)
    assert limited(user, setting, 100, user(), "echo started").out == "started\n"


def test_running_out_of_watches_later_ends_the_box(user):
    script = "mkdir d{1..50}; echo x > d50/.envrc; sleep 100"
    result = limited(user, "max_inotify_watches", 10, user(), script)
    assert result.code == 137 and "could no longer be guarded" in result.err
    assert not (user.project / "d50/.envrc").exists()


def test_without_enough_mounts_the_run_is_refused(user):
    user.write(".env", SECRET)

    def failing(call):
        words = [
            "strace",
            "-f",
            "-o",
            "/dev/null",
            "-e",
            f"inject=move_mount:error=ENOSPC:when={call}+",
        ]
        return user.host(*words, *user().words("sh", "-c", "cat .env; echo started"), env=TRACED)

    assert failing(10).refused("fs.mount-max")
    assert failing(1000).out == "started\n"
