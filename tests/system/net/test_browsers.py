"""Real browsers at an inspected host."""

import shutil
import sqlite3

import pytest

from harness import Result

RULE = {"host": "a.test", "requests": ["GET /**"]}
CHROMIUM = (
    "chromium --headless --no-sandbox --disable-gpu --disable-quic --no-first-run --disable-sync "
    "--disable-background-networking --disable-component-update --dump-dom https://a.test"
)


def test_chromium_trusts_the_runs_ca_and_no_home_keeps_it(user, internet):
    if not shutil.which("chromium", path="/usr/bin"):
        pytest.skip("this distribution has no Chromium but a snap")
    box = user(allow=[RULE], home="kept")
    result = box.sh(f"{CHROMIUM}; echo ====; rm ~/.pki/nssdb/*; {CHROMIUM}")
    trusting, control = result.out.split("====")
    assert "site a.test got 0" in trusting, result.err
    assert "site a.test" not in control and internet.hosts_asked()
    for later in (box, user(allow=[RULE])):
        assert later.sh("test -s ~/.pki/nssdb/cert9.db") == Result(0, "", "")
    assert not list(user.home.rglob("cert9.db"))


def test_firefox_trusts_the_runs_ca(user, internet):
    if not shutil.which("firefox-esr", path="/usr/bin"):
        pytest.skip("this distribution has no Firefox but a snap")
    firefox = "firefox-esr --headless --profile $(mktemp -d) --screenshot $PWD/page.png"
    assert user(allow=[RULE]).sh(f"{firefox} https://a.test/page").ok
    assert "/page" in [seen.path for seen in internet.seen]


def test_the_users_own_database_is_left_alone(user):
    own = user.write(user.home / ".pki/nssdb/cert9.db", "mine")
    script = "head -c 6 ~/.pki/nssdb/cert9.db"
    assert user(allow=[RULE], read="~/.pki").sh(script).out == "SQLite"
    assert user(allow=[RULE], write="~/.pki").sh(f"{script}; rm ~/.pki/nssdb/*").out == "SQLite"
    assert user(allow=[RULE], read=own.parent).sh(script).out == "mine"
    assert user(allow="a.test", read="~/.pki").sh(script).out == "mine"


@pytest.mark.parametrize("hosts", [1, 900])
def test_the_database_is_sound_and_firefox_is_given_the_same_ca(box, hosts):
    rules = [{**RULE, "host": f"{'x' * 30}{number}.test"} for number in range(hosts)]
    script = """
        cp ~/.pki/nssdb/cert9.db .
        openssl x509 -outform der -out ca -in "$(cut -d '"' -f 8 $PLAYWRIGHT_FIREFOX_POLICIES_JSON)"
    """
    assert box(allow=rules).sh(script).ok
    database = sqlite3.connect(box.project / "cert9.db")
    assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    values = database.execute("SELECT a11 FROM nssPublic").fetchall()
    assert values == [((box.project / "ca").read_bytes(),), (None,)]
    database.close()
