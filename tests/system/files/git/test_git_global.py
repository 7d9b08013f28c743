"""`git.config`: the caller's global git settings apply in a box, without their credentials."""

import pytest

TOKEN = "made0up0token0123456789abcdef"
COMMIT = "git add -A && git commit -qm work"
REFUSING_HOOK = "#!/bin/sh\n! git diff --cached | grep -q LEAK\n"


def same_git(caller, *flags, **keys):
    return caller(*flags, git={"config": True}, **keys)


def add_settings(caller, text):
    with open(caller.home / ".gitconfig", "a") as config:
        config.write(text)


def test_settings_and_aliases_apply_and_the_identity_stays_the_boxs(repo):
    add_settings(
        repo,
        '[alias]\nlast = "!git log -1 --format=%an"\n[pull]\nrebase = true\n[push]\n'
        "default = nothing\n[commit]\ngpgSign = true\n[user]\nsigningKey = ABC\n",
    )
    script = "git commit -q --allow-empty -m x; git last; git config pull.rebase;"
    script += "git config push.default; git config user.signingKey"
    result = same_git(repo).sh(script)
    assert (result.out, result.err) == ("Ada (agent)\ntrue\nnothing\n", "")
    assert repo().sh(script).out == "current\n"
    assert repo(base="claude").sh("git config pull.rebase").out == "true\n"
    assert repo(base="claude", git={"config": False}).sh("git config pull.rebase").code == 1


def test_lfs_stores_a_large_file_as_it_does_outside(repo, etc):
    (etc / "gitconfig").write_text("")
    repo.shell("git lfs install; git lfs track '*.bin'")
    script = f"head -c 100000 /dev/urandom > $RANDOM.bin; {COMMIT}; git show --format= --stat"
    assert "Bin" not in same_git(repo).sh(script).out
    assert repo.shell("git lfs fsck; git lfs ls-files | wc -l").endswith("\n1\n")
    assert "Bin" in repo().sh(script).out


@pytest.mark.parametrize("folder", ["~/.githooks", "~/.config/git", "~/linked-hooks"])
def test_a_global_hook_runs_and_shows_nothing_beside_it(repo, folder):
    hooks = repo.mkdir(repo.home / folder[2:])
    if "linked" in folder:
        repo.link(hooks / "pre-commit", repo.write(repo.home / "dot/scan", REFUSING_HOOK, 0o755))
    else:
        repo.write(hooks / "pre-commit", REFUSING_HOOK, 0o755)
    for name in (hooks / ".env", repo.home / ".config/git/credentials", repo.home / "dot/other"):
        repo.write(name, TOKEN)
    add_settings(repo, f"[core]\nhooksPath = {folder}\n")
    assert same_git(repo).sh(f"echo fine > a; {COMMIT}").ok
    assert same_git(repo).sh(f"echo LEAK > a; {COMMIT}").code == 1
    assert same_git(repo).sh(f"grep -rs {TOKEN} ~; ! echo >> {folder}/pre-commit").out == ""
    assert "git's core.hookspath" in same_git(repo).check().out
    assert repo().sh(COMMIT).ok


def test_attributes_a_filter_and_a_template_work(repo):
    repo.write(repo.home / ".config/git/attributes", "*.txt filter=shout\n")
    repo.write(repo.home / "bin/shout", "#!/bin/sh\ntr a-z A-Z\n", 0o755)
    repo.write(repo.home / ".gitmessage", "from the template\n")
    add_settings(
        repo, '[filter "shout"]\nclean = ~/bin/shout\n[commit]\ntemplate = ~/.gitmessage\n'
    )
    result = same_git(repo).sh(
        "echo hi > a.txt; git add -A; GIT_EDITOR='sed -i s/from/by/' git commit -q;"
        "git show HEAD:a.txt; git log -1 --format=%s"
    )
    assert result.out == "HI\nby the template\n", result


@pytest.mark.parametrize(
    "condition",
    [
        "hasconfig:remote.*.url:git@forge.test:work/**",
        "hasconfig:remote.*.url:git@forge.test:play/**",
        "hasconfig:remote.*.url:https://forge.test/**",
        "hasconfig:remote.*.url:https://forge.test/*",
        "hasconfig:remote.*.url:*://forge.test/mirror/app/**",
        "onbranch:main",
        "onbranch:main/",
        "onbranch:ma*",
        "gitdir:~/project/",
        "gitdir/i:PROJECT/",
        "gitdir:~/other/",
    ],
)
def test_a_conditional_include_holds_where_it_does_for_git(repo, condition):
    repo.shell("git remote add origin git@forge.test:work/app.git")
    repo.shell("git remote add mirror https://forge.test/mirror/app")
    repo.write(repo.home / "work", "[user]\nemail = ada@work.example\n[pull]\nff = only\n")
    add_settings(repo, f'[includeIf "{condition}"]\npath = work\n')
    script = "git config user.email; git config pull.ff || true"
    assert same_git(repo).sh(script).out == repo.shell(script)


def test_a_branchs_settings_follow_a_switch(repo):
    repo.write(repo.home / "release", "[pull]\nff = only\n")
    add_settings(repo, '[includeIf "onbranch:release/"]\npath = release\n')
    script = "git config pull.ff; echo then; git switch -qc release/1; git config pull.ff"
    assert same_git(repo).sh(script).out == "then\nonly\n"


def test_no_credential_is_copied(repo):
    repo.write(repo.home / ".git-credentials", f"https://a:{TOKEN}@forge.test\n")
    repo.write(repo.home / ".tokens", f"export T={TOKEN}\n")
    add_settings(
        repo,
        f"""
        # {TOKEN}
        [credential]\nhelper = "!echo password=short"\n[github]\ntoken = short
        [http "https://forge.test"]\nextraHeader = Authorization: Basic short
        [http]\nproxy = a:short@proxy.test\npostBuffer = 12345678
        [url "https://short@forge.test/"]\ninsteadOf = https://forge.test/
        [url "git@forge.test:"]\ninsteadOf = https://forge.test/
        [url "https://forge.test/"]\ninsteadOf = forge:
        [lfs]\nurl = https://a:short@lfs.test/\n[jira]\nlogin = short\nverbose = true
        [sendemail]\nsmtpPass = short
        [alias]\nup = !curl https://hooks.test/{TOKEN}\npr = !API_KEY=short gh pr
        ping = !curl https://short.test/01234567-89ab-cdef-0123-456789abcdef
        env = !. ~/.tokens\nst = status
        [filter "vault"]\nclean = seal --token short\nsmudge = cat
        """,
    )
    result = same_git(repo).sh(
        f"grep -rsE 'short|{TOKEN}|git@' /run/agentbox ~ --exclude-dir project; git config -l"
    )
    assert not any(word in result.out for word in ("short", TOKEN, "git@")), result
    for kept in ("alias.st=", "postbuffer=", "insteadof=forge:", "jira.verbose", "vault.required"):
        assert kept in result.out


def test_a_path_or_a_scanners_pattern_is_not_taken_for_a_credential(repo):
    hooks = repo.home / "store/0c7c96gikmzv87i7lv3vq5s1cmfjd6zf-hooks"
    repo.write(hooks / "pre-commit", REFUSING_HOOK, 0o755)
    add_settings(repo, f"[core]\nhooksPath = {hooks}\n")
    add_settings(repo, "[secrets]\npatterns = ghp_[a-z]{36}\npatterns = password=.+\n")
    result = same_git(repo).sh(f"git config --get-all secrets.patterns; echo LEAK > a; {COMMIT}")
    assert (result.code, result.out, result.err) == (1, "ghp_[a-z]{36}\npassword=.+\n", "")


def test_what_git_goes_without_is_named(repo):
    store = repo.mkdir(repo.home / "lfs-store")
    add_settings(repo, f"[secrets]\npatterns = {TOKEN}\n[alias]\nup = !up {TOKEN}\n")
    add_settings(repo, f"[lfs]\nstorage = {store}\n")
    said = same_git(repo).run("true").err
    assert "secrets.patterns" in said and f"add --write {store}" in said and "alias" not in said
    checked = same_git(repo, write=[store]).check()
    assert (
        "alias.up" in checked.out + checked.err and "lfs.storage" not in checked.out + checked.err
    )
    assert TOKEN not in said + checked.out + checked.err


def test_a_file_that_does_not_parse_is_left_out_and_named(repo):
    repo.write(repo.home / "broken", '[alias]\nb = branch\n[oops "\n')
    add_settings(repo, "[include]\npath = broken\n[alias]\nst = status\n")
    result = same_git(repo).sh("git config --get-regexp alias")
    assert result.out == "alias.st status\n" and f"{repo.home}/broken:3: " in result.err


def test_a_config_that_a_box_could_have_written_grants_nothing(repo):
    hook = repo.write(repo.home / "hooks/pre-commit", REFUSING_HOOK, 0o755)
    repo.write(repo.home / "dot/config", "[core]\nhooksPath = ~/hooks\n")
    add_settings(repo, "[include]\npath = dot/config\n")
    assert same_git(repo).run("cat", hook).ok
    assert repo().run("true", cwd=repo.home / "dot").ok
    result = same_git(repo).run("cat", hook)
    assert result.failed_with("No such file") and result.err.count("git in the box lacks") == 1
    assert f"add --read {hook.parent}\n" in result.err
    assert same_git(repo, "--read", hook.parent).run("cat", hook).err == ""


def test_never_keeps_hooks_and_settings_out(repo):
    hook = repo.write(repo.home / "hooks/pre-commit", REFUSING_HOOK, 0o755)
    add_settings(repo, "[core]\nhooksPath = ~/hooks\n")
    result = same_git(repo, never={"read": "~/hooks"}).run("cat", hook)
    assert result.failed_with("No such file") and "forbids it" in result.err
    assert same_git(repo, never={"read": "~/.gitconfig"}).sh("git config core.hooksPath").code == 1
    assert same_git(repo).sh("git config core.hooksPath").ok
