"""Real git, under `push`, `own_branches` and the shipped github preset."""

import gzip
import random

import pytest

from forge import TOKEN, Forge
from harness import SERVANT, ask

URL = "https://github.com/me/app.git"
NARROW = ["!github.com", {"host": "github.com:443", "push": "agent/**", "repos": "me/*"}]
UNRULED = ["!github.com", "!api.github.com", "github.com", "api.github.com"]


@pytest.fixture
def forge(repo, internet):
    """The server has main and agent/old, and the project is one commit ahead of them."""
    forge = Forge(repo.folder / "forge")
    internet.sites["github.com"] = forge.serve_git
    repo.env["GH_TOKEN"] = TOKEN
    repo.shell(f"git remote add origin {URL}")
    first = github(repo, UNRULED).sh("git push origin main main:agent/old")
    assert first.ok, first
    repo.shell("git commit -q --allow-empty -m two; git tag v1")
    internet.seen.clear()
    return forge


def github(caller, allow=()):
    return caller("-p", "default", extends="github", allow=list(allow))


@pytest.mark.parametrize("allow", [[], NARROW], ids=["preset", "narrowed"])
def test_a_push_to_an_allowed_branch_lands(repo, forge, allow):
    assert github(repo, allow).sh("git push origin HEAD:agent/x").ok
    assert forge.refs()["refs/heads/agent/x"] == repo.shell("git rev-parse HEAD").strip()
    (event,) = repo.events("push")
    assert (event["verdict"], event["ref"]) == ("allow", "refs/heads/agent/x")


@pytest.mark.parametrize("allow", [[], NARROW], ids=["preset", "narrowed"])
@pytest.mark.parametrize("refs", ["main", "HEAD:agent/x main", "v1", ":agent/old", "HEAD:MAIN"])
def test_any_other_push_is_refused_in_gits_own_words(repo, forge, allow, refs):
    before = forge.refs()
    result = github(repo, allow).sh(f"git push origin {refs}")
    assert result.failed_with("[remote rejected]") and "(agentbox: " in result.err
    assert "agentbox: refused a push of refs/" in result.err
    assert forge.refs() == before
    assert [event["verdict"] for event in repo.events("push")] == ["deny"]
    assert github(repo, UNRULED).sh(f"git push origin {refs}").ok and forge.refs() != before


def test_a_large_push_streams_through_or_is_refused_whole(repo, forge):
    repo.write("large", random.Random(1).randbytes(6 << 20))
    repo.shell("git add large; git commit -qm large")
    assert github(repo).sh("git push origin main").failed_with("[remote rejected]")
    assert github(repo).sh("git push origin HEAD:large").ok and "refs/heads/large" in forge.refs()


@pytest.mark.parametrize("ref, lands", [("agent/x", True), ("master", False)])
def test_a_compressed_push_is_read_too(repo, forge, ref, lands):
    line = f"{'0' * 40} {forge.refs()['refs/heads/main']} refs/heads/{ref}\0report-status"
    repo.shell("git pack-objects -q --stdout < /dev/null > pack")
    pack = (repo.project / "pack").read_bytes()
    repo.write("body", gzip.compress(b"%04x%s0000%s" % (len(line) + 4, line.encode(), pack)))
    result = github(repo).sh(
        "curl -s -u x-access-token:$GH_TOKEN --data-binary @body -H 'Content-Encoding: gzip' "
        f"-H 'Content-Type: application/x-git-receive-pack-request' {URL}/git-receive-pack"
    )
    assert f"{'ok' if lands else 'ng'} refs/heads/{ref}" in result.out
    assert (f"refs/heads/{ref}" in forge.refs()) == lands


@pytest.mark.parametrize(
    "path",
    ["git-receive-pack?a", "git-receive-pack.json", "GIT-RECEIVE-PACK", "git-receive-pack;a"],
)
def test_a_wide_request_rule_does_not_let_a_push_by(repo, forge, internet, path):
    box = github(repo, [{"host": "github.com:443", "requests": "* /**"}])
    assert "resembles a request of git's" in box.sh(f"curl -s -d x '{URL}/{path}'").out
    assert not internet.seen
    assert box.sh(f"curl -s -d x {URL}/other").ok and internet.seen


def test_repos_narrows_fetching_and_pushing(repo, forge):
    other = "https://github.com/other/app.git"
    for allow in (NARROW, [{"host": "github.com:443", "repos": ["me/*"]}]):
        assert github(repo, allow).sh(f"git clone -q {URL} /tmp/copy").ok
        for command in (f"git ls-remote {other}", f"git push {other} HEAD:agent/x"):
            assert github(repo, allow).sh(command).failed_with('"repos" does not list')
    assert not forge.refs("other/app") and github(repo).sh(f"git push {other} HEAD:agent/x").ok


@pytest.mark.parametrize("ending", [".git", ".git/.git", "/.git", ".git.git"])
def test_a_repository_is_taken_out_under_each_of_its_names(repo, forge, internet, ending):
    box = github(repo, [{"host": "github.com:443", "repos": ["!other/app"]}])
    listing = f"git ls-remote https://github.com/%s/app{ending}"
    assert box.sh(listing % "other").failed_with('"repos" does not list') and not internet.seen
    box.sh(listing % "me")
    assert internet.seen


def test_an_ssh_remote_goes_over_https_with_the_token(repo, forge):
    for remote in ("git@github.com:me/app.git", "ssh://git@github.com/me/app.git"):
        assert "refs/heads/main" in github(repo).sh(f"git ls-remote {remote}").out


def teammate_pushes(forge, branch):
    """Puts a commit of someone else's on a branch of the server's."""
    who = ["-C", forge.folder / "me/app.git", "-c", "user.name=Bo", "-c", "user.email=bo@a.test"]
    commit = forge.git(*who, "commit-tree", "-m", branch, "-p", "main", "main^{tree}").strip()
    forge.git(*who, "update-ref", f"refs/heads/{branch}", commit)


def pushes(box, branch):
    """Does a forced push of a new commit land? `why` must say the same."""
    assert box.sh(
        "git commit -q --allow-empty -m more; git fetch -q; git remote set-head origin -a"
    ).ok
    said = box.why("push", URL, branch)
    result = box.sh(f"git push -f origin HEAD:refs/heads/{branch}")
    assert result.ok or result.failed_with("(agentbox: "), result
    assert said.ok == result.ok, said
    return result.ok


def plain_server(forge, traits):
    def serve(seen):
        if "version 0" in traits:
            del seen.headers["Git-Protocol"]
        status, headers, body = forge.serve_git(seen)
        if "no symref" in traits:
            body = body.replace(b"symref=", b"ignore=").replace(b"symref-t", b"ignore-t")
        return status, {**headers, "Connection": "close"} if "closes" in traits else headers, body

    return serve


SERVERS = ["version 2", "version 0, closes", "version 2, no symref, closes", "version 0, no symref"]


@pytest.mark.parametrize("server", SERVERS)
def test_an_empty_repository_takes_a_new_branch(repo, forge, internet, server):
    internet.sites["github.com"] = plain_server(forge, server)
    push = "git push -f https://github.com/other/app.git %s:refs/heads/topic"
    assert github(repo).sh(f"{push % 'HEAD'} && {push % 'HEAD~'}").ok


@pytest.mark.parametrize("server", SERVERS[2:])
def test_a_server_that_names_no_default_branch_keeps_it_safe(repo, forge, internet, server):
    repo.shell("git switch -qc develop")
    assert github(repo).sh("git push origin develop").ok
    forge.git("-C", forge.folder / "me/app.git", "symbolic-ref", "HEAD", "refs/heads/develop")
    internet.sites["github.com"] = plain_server(forge, server)
    assert github(repo).sh("git push -f origin HEAD~:develop").failed_with("the default branch")
    assert github(repo).sh("git push origin HEAD~:refs/heads/new && git push origin HEAD:new").ok


def test_a_client_that_waits_to_be_asked_for_its_password_is_asked(repo, forge):
    line = f"{'0' * 40} {forge.refs()['refs/heads/main']} refs/heads/new\0report-status"
    repo.shell("git pack-objects -q --stdout < /dev/null > pack")
    pack = (repo.project / "pack").read_bytes()
    repo.write("body", b"%04x%s0000%s" % (len(line) + 4, line.encode(), pack))
    result = github(repo).sh(
        "curl -s --anyauth -u x-access-token:$GH_TOKEN --data-binary @body "
        f"-H 'Content-Type: application/x-git-receive-pack-request' {URL}/git-receive-pack"
    )
    assert "ok refs/heads/new" in result.out and "refs/heads/new" in forge.refs()


@pytest.mark.parametrize("server", SERVERS[:2])
def test_the_default_branch_is_refused_whatever_its_name(repo, forge, internet, server):
    internet.sites["github.com"] = plain_server(forge, server)
    repo.shell("git switch -qc develop")
    assert pushes(github(repo), "develop")
    forge.git("-C", forge.folder / "me/app.git", "symbolic-ref", "HEAD", "refs/heads/develop")
    before = forge.refs()
    assert not pushes(github(repo), "develop") and forge.refs() == before
    assert "it is the default branch" in repo.events("push")[0]["reason"]
    named = [{"host": "github.com:443", "push": "develop"}]
    assert pushes(github(repo, named), "develop")
    assert pushes(repo("-p", "github", allow=named), "develop")


def test_a_default_branch_without_a_commit_is_refused_too(repo, forge):
    forge.git("-C", forge.folder / "other/app.git", "symbolic-ref", "HEAD", "refs/heads/trunk")
    push = "git push https://github.com/other/app.git HEAD:refs/heads/%s"
    assert github(repo).sh(push % "trunk").failed_with("it is the default branch")
    assert github(repo).sh(push % "topic").ok


def test_a_branch_is_a_boxs_only_as_a_box_left_it(repo, forge):
    teammate_pushes(forge, "theirs")
    assert not pushes(github(repo), "theirs")
    assert pushes(github(repo), "mine") and pushes(github(repo), "mine")
    forge.git("-C", forge.folder / "me/app.git", "branch", "-D", "mine")
    teammate_pushes(forge, "mine")
    assert not pushes(github(repo), "mine")


def test_a_lying_old_id_gains_nothing(repo, forge, internet):
    teammate_pushes(forge, "theirs")
    before = forge.refs()
    line = f"{'0' * 40} {before['refs/heads/theirs']} refs/heads/theirs\0report-status"
    repo.write("body", b"%04x%s0000" % (len(line) + 4, line.encode()))
    result = github(repo).sh(
        "curl -s -u x-access-token:$GH_TOKEN --data-binary @body "
        f"-H 'Content-Type: application/x-git-receive-pack-request' {URL}/git-receive-pack"
    )
    assert "ng refs/heads/theirs" in result.out
    assert not any("receive-pack" in seen.path for seen in internet.seen)
    assert not pushes(github(repo), "theirs") and forge.refs() == before


def test_only_a_branch_that_the_user_checked_out_counts(repo, forge):
    teammate_pushes(forge, "theirs")
    assert repo().sh("git switch -qc theirs").ok
    assert not pushes(github(repo), "theirs")
    repo.shell("git switch -q main; git switch -q theirs")
    assert repo().sh("git switch -q --detach; git switch -q theirs").ok
    assert pushes(github(repo), "theirs")
    other = "git push -f https://github.com/other/app.git %s:refs/heads/theirs"
    assert github(repo, UNRULED).sh(other % "HEAD~").ok
    assert github(repo).sh(other % "HEAD").failed_with("you had not checked it out")


def test_a_box_that_is_running_or_was_killed_does_not_choose_the_branch(repo, forge):
    teammate_pushes(forge, "theirs")
    with repo().start(SERVANT) as running:
        assert ask(running, "git switch -qc theirs") == ""
        assert not pushes(github(repo), "theirs")
    repo.wait_for_leftovers()
    assert not pushes(github(repo), "theirs")


def test_a_run_without_such_rules_keeps_no_more_than_its_spans(repo):
    def kept():
        return {path.name.split("-")[0] for path in repo.folder.glob("**/agentbox/owned/*")}

    assert repo(allow=[{"host": "a.test", "requests": "GET /**"}]).sh("true").ok
    assert kept() == {"spans"}
    assert github(repo).sh("true").ok and kept() == {"spans", "head", "made"}


def test_a_push_is_refused_if_the_server_does_not_list_its_branches(repo, forge, internet):
    internet.sites["github.com"] = lambda seen: (
        (500, {}, b"") if "upload-pack" in seen.path else forge.serve_git(seen)
    )
    assert github(repo).sh("git push origin HEAD:new").failed_with("the server answers 500")
    assert (
        github(repo, [{"host": "github.com:443", "push": "new"}]).sh("git push origin HEAD:new").ok
    )


def test_why_answers_for_requests_and_pushes(user):
    box, pulls = github(user), "https://api.github.com/repos/me/app/pulls"
    assert box.why("request", "post", pulls).ok and box.why("push", URL, "agent/x").ok
    assert box.why("push", "git@github.com:me/app", "refs/heads/agent/x").ok
    merge = box.why("request", "PUT", f"{pulls}/x/../1/merge")
    assert merge.code == 1 and '"requests": ["PUT /repos/me/app/pulls/1/merge"]' in merge.out
    main = box.why("push", URL, "main")
    assert main.code == 1 and '"!refs/heads/main" (preset github' in main.out
    assert "not a ref's name" in box.why("push", URL, "a" * 4096).out
    assert "--allow c.test:443" in box.why("request", "GET", "https://c.test/").out
    assert box.why("request", "GET", "nonsense").refused("is not a URL")
