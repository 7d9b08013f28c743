"""What agentbox remembers for a project: saved grants, and a trusted policy.json."""

import socket
import subprocess

import pytest

from harness import SERVANT, ask, proceed


def saved_file(caller):
    (path,) = (caller.home / ".config/agentbox").glob("project-*.json")
    return path


def save(caller, *words):
    return caller.agentbox("grant", "--save", *words)


def unsave(caller, *words):
    return caller.agentbox("revoke", "--save", *words)


@pytest.mark.parametrize("has_box", [True, False])
def test_each_kind_of_grant_is_saved_for_this_project_alone(user, internet, detach, has_box):
    data = user.write(user.home / "data/file", "DATA").parent
    user.write("app/[id]/.env", "SECRET")
    user.write("app/i/.env", "OTHER")
    grants = ["--allow", "a.test", "--read", data, "--read", "app/[id]/.env"]
    grants += ["--write", ".vscode", "--publish", "4300:80", "--localhost", "4301"]
    script = f"cat {data}/file app/*/.env; mkdir .vscode; curl -sf a.test > /dev/null"
    if has_box:
        detach(user())
        assert user.agentbox("grant", *grants).ok
    assert save(user, *grants).ok and save(user, *grants[:4], *grants[-4:]).ok
    assert save(user, "--read", "app").refused("nothing to save")
    assert not has_box or user.agentbox("stop").ok
    assert saved_file(user).read_text().count("a.test") == 1
    shown = [row for row in user().check().out.splitlines() if saved_file(user).name in row]
    assert all(any(word in row for row in shown) for word in ("a.test", "4300:80", "4301"))
    result = user().sh(script)
    assert result.ok and result.out == "DATASECRET" and (user.project / ".vscode").is_dir()
    assert "a.test" not in user().check(cwd=user.mkdir(user.home / "other/project")).out
    assert unsave(user, *grants).ok and unsave(user, *grants).refused("not saved")
    result = user().sh(script)
    assert not result.ok and result.out == ""


def test_no_box_sees_or_changes_what_is_saved(user):
    assert save(user, "--allow", "a.test").ok
    path, before = saved_file(user), saved_file(user).read_text()
    result = user(write=["~"]).sh(f"cat {path}; echo x > {path}; touch ~/control")
    assert not result.out and path.read_text() == before and (user.home / "control").exists()


def test_a_saved_path_that_has_gone_or_a_busy_port_stops_no_run(user):
    data = user.mkdir(user.home / "data")
    assert save(user, "--write", data, "--publish", "4302").ok
    data.rmdir()
    with socket.create_server(("127.0.0.1", 4302)):
        result = user().run("true")
        assert result.ok and "4302 was not free" in result.err
        assert user("--publish", 4302).run("true").refused("cannot publish")


EDITS = {
    "comments": (
        '// mine\n{\n\t"network": { /* ] */\n\t\t"allow": [\n\t\t\t"b.test" // why, ]\n'
        "\t\t]\n\t}\n}",
        '// mine\n{\n\t"network": { /* ] */\n\t\t"allow": [\n\t\t\t"b.test", // why, ]\n'
        '\t\t\t"a.test"\n\t\t]\n\t}\n}',
    ),
    "one line": (
        '{"network": {"allow": ["b.test"]}}',
        '{"network": {"allow": ["b.test", "a.test"]}}',
    ),
    "no list": ('{"network": {"allow": "b.test"}}', '{"network": {"allow": ["b.test", "a.test"]}}'),
    "mark, CRLF and a last comma": (
        '\ufeff{"network": {"allow": [\r\n  "b.test", // é\r\n]}}\r\n',
        '\ufeff{"network": {"allow": [\r\n  "b.test", // é\r\n  "a.test",\r\n]}}\r\n',
    ),
    "taken out": (
        '{"network": {"allow": ["a.test", "!*.test"]}}',
        '{"network": {"allow": ["a.test", "!*.test", "a.test"]}}',
    ),
    "empty": (
        "{ // none\n}\n",
        '{ // none\n  "network": {\n    "allow": [\n      "a.test"\n    ]\n  }\n}\n',
    ),
}


def test_the_users_own_edits_survive_a_save(user):
    assert save(user, "--allow", "c.test").ok
    path = saved_file(user)
    for name, (before, after) in EDITS.items():
        path.write_bytes(before.encode())
        assert save(user, "--allow", "a.test").ok and path.read_bytes() == after.encode(), name
        if name in ("comments", "one line", "mark, CRLF and a last comma"):
            assert unsave(user, "--allow", "a.test").ok
            assert path.read_bytes() == before.encode(), name
    before, after = EDITS["comments"]
    path.write_bytes(before.encode("utf-16"))
    assert save(user, "--allow", "a.test").ok and path.read_bytes() == after.encode("utf-8-sig")
    path.unlink()
    target = user.write(user.home / "dotfiles/grants.json", before, 0o640)
    user.link(path, target)
    assert save(user, "--allow", "a.test").ok and path.is_symlink()
    assert target.read_text() == after and target.stat().st_mode & 0o777 == 0o640


def test_what_cannot_be_saved_leaves_the_file_as_it_was(user, internet):
    assert save(user, "--allow", "c.test").ok
    path, before = saved_file(user), saved_file(user).read_text()
    user.link("notes", user.mkdir(user.home / ".ssh"))
    for words, said in [
        (["--allow", "a.test", "--allow", "not a host"], "not a host"),
        (["--allow", "a.test", "--for", "1m"], "does not expire"),
        (["--read", "missing"], "No such file"),
        (["--read", "notes"], "a link that a box could have made"),
        (["--read", user.mkdir(user.home / "*")], "wildcard"),
        (["--read", user.mkdir(user.home / "\udcff")], "not UTF-8"),
        (["--read", path.parent], "no box may see"),
    ]:
        assert save(user, *words).refused(said) and path.read_text() == before, words
    with user().start(SERVANT) as process:
        for broken, said in [('{"network": ', ".json:1:13"), ('{"netwrok": {}}', "unknown key")]:
            path.write_text(broken)
            assert save(user, "--allow", "a.test").refused("for this run, but not saved", said)
            assert path.read_text() == broken
        assert ask(process, "curl -sf a.test > /dev/null && echo yes") == "yes\n"
        proceed(process)


def test_saves_at_one_time_all_arrive(user):
    hosts = [f"n{number}.test" for number in range(12)]
    savers = [
        subprocess.Popen([user.binary, "grant", "--save", "--allow", host], **user.options())
        for host in hosts
    ]
    assert all(saver.communicate() and saver.returncode == 0 for saver in savers)
    assert all(f'"{host}"' in saved_file(user).read_text() for host in hosts)


def test_a_folder_with_another_projects_key_gets_nothing_of_it(user):
    assert save(user, "--allow", "a.test").ok and "a.test" in user().check().out
    (owner,) = saved_file(user).parent.glob("projects/*/path")
    owner.write_text("/elsewhere")
    assert "a.test" not in user().check().out
    assert save(user, "--allow", "b.test").refused("another project")


POLICY = '{\n"extends": ["default", "team.json"],\n"environment": {"set": {"A": "one"}}\n}\n'


def test_a_trusted_policy_is_the_default_until_it_changes(user):
    def run():
        return user.agentbox("run", "--", "sh", "-c", "echo $A$B")

    assert user.agentbox("trust").refused("agentbox init")
    policy, team = user.write("policy.json", POLICY), user.write("team.json", "{}")
    assert run().out == "\n" and "agentbox trust" in run().err
    assert "policy.json, team.json" in user.agentbox("trust").err
    assert run().out == "one\n" and not run().err and user().sh("echo $A").out == "\n"
    assert user.agentbox("run", "--", "sh", "-c", "echo >> team.json").failed_with("Read-only")
    policy.write_bytes(POLICY.replace("\n", "\r\n").encode("utf-8-sig"))
    assert run().out == "one\n"

    policy.write_text(POLICY.replace("one", "two") + "// \033[2J\n")
    stopped = run()
    assert stopped.refused('3 - "environment"', '3 + "environment"', "\\x1b[2J", "agentbox trust")
    assert "extends" not in stopped.err and user.agentbox("check").refused("has changed")
    assert '"two"' in user.agentbox("trust").err and run().out == "two\n"

    team.write_text('{"environment": {"set": {"B": "!"}}}')
    assert run().refused("team.json has changed", '"B"')
    assert user.agentbox("trust").ok and run().out == "two!\n"
    user.write(user.home / ".config/agentbox/default.json", '{"filesystem": {"write": "~"}}')
    assert run().refused("default.json is new")
    assert user.agentbox("trust").ok
    (user.home / ".config/agentbox/default.json").unlink()
    assert run().refused("default.json is gone")

    policy.write_text("{")
    assert run().refused("has changed") and user.agentbox("trust").refused("policy.json:1:2")
    policy.unlink()
    assert run().refused("No such file", "trust --remove")
    assert user.agentbox("trust", "--remove").ok and run().out == "\n"
