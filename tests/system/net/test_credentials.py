"""A host for which the run has a credential takes no one else's."""

import json

import pytest

from harness import SERVANT, ask

REAL = "real-value-8c1f0e77d2b94a"
OWN = '-H "X-Key: $KEY"'
FOREIGN = {
    "-H 'Authorization: Bearer stranger'": "Authorization header",
    "-H 'authorization: token stranger'": "authorization header",
    "-H 'Authorization: AWS4-HMAC-SHA256 Credential=A/b, Signature=c'": "Authorization header",
    '-H "Authorization: Bearer stranger, Bearer $KEY"': "Authorization header",
    '-H "Authorization: Bearer stranger$KEY"': "Authorization header",
    "-u stranger:password": "Authorization header",
    "-u $KEY:stranger": "Authorization header",
    "-u ghp_0123456789abcdef:$KEY": "Authorization header",
    '-H "x-api-key: $KEY" -H "x-api-key: stranger"': "x-api-key header",
    '-H "x-api-key: stranger $KEY"': "x-api-key header",
    f"{OWN} -H 'X_Goog_Api_Key: stranger'": "X_Goog_Api_Key header",
    "-H 'api-key: stranger'": "api-key header",
    "-H 'PRIVATE-TOKEN: stranger'": "PRIVATE-TOKEN header",
    "-H 'X-Other: sk-ant-api03-stranger'": "X-Other header",
    "-H 'X-Team: stranger'": "X-Team header",
    "-b 'theme=dark; sessionKey=stranger'": "cookie sessionKey",
    "-b 'a=0123456789abcdef0123'": "cookie a",
    "-H 'Sec-WebSocket-Protocol: realtime, openai-insecure-api-key.abc'": "Protocol header",
    "-H 'Sec-WebSocket-Protocol: bearer, stranger'": "Protocol header",
    f"{OWN} --url-query key=stranger": "field key of",
    "--url-query '+a=b;%6bey=stranger'": "field key of",
    "--url-query '+$key=stranger'": "field $key of",
    "--url-query access_token=stranger": "field access_token of",
    "--url-query pwd=stranger": "field pwd of",
    "-H 'X-Api-Token-V2: stranger'": "X-Api-Token-V2 header",
    "--url-query upload_id=stranger": "field upload_id of",
}
HARMLESS = [
    "",
    OWN,
    '-H "X-Team: $KEY"',
    '-H "Authorization: Bearer $KEY" -H "x-api-key: $KEY"',
    '-H "Authorization: Token token=\\"$KEY\\""',
    '-H "Authorization: DeepL-Auth-Key $KEY"',
    "-u me@a.test:$KEY",
    "-u $KEY:",
    "-H 'Idempotency-Key: 0123456789abcdef0123' -H 'X-Claude-Code-Session-Id: 0123456789abcdef'",
    '-b "theme=dark; __cf_bm=0123456789abcdef0123; session=$KEY"',
    '-H "Sec-WebSocket-Protocol: realtime, openai-insecure-api-key.$KEY"',
    "--url-query pageToken=abc --url-query author=bo --url-query key=$KEY",
]


def keeping(caller, **entry):
    caller.env["KEY"] = REAL
    allow = [{"host": "a.test", **entry}, "b.test"]
    return caller(allow=allow, secrets={"KEY": {"hosts": "a.test:443"}})


def test_a_strangers_credential_is_refused_and_named(user, internet):
    with keeping(user).start(SERVANT) as running:
        for options in HARMLESS:
            assert (
                ask(running, f"curl -s {options} https://a.test") == "site a.test got 0\n"
            ), options
        internet.seen.clear()
        for options, place in FOREIGN.items():
            said = ask(running, f"curl -s -d project {options} https://a.test")
            assert place in said and "not this run's" in said, options
        assert "not this run's" in ask(running, "curl -s -u a:b http://a.test")
    assert not internet.seen
    assert "stranger" not in json.dumps(user.events("request"))


@pytest.mark.parametrize("host, entry", [("a.test", {"other_credentials": True}), ("b.test", {})])
def test_a_rule_turns_it_off_and_other_hosts_are_left_alone(user, internet, host, entry):
    script = "; ".join(f"curl -s {options} https://{host}" for options in FOREIGN)
    assert keeping(user, **entry).sh(script).out == f"site {host} got 0\n" * len(FOREIGN)


def test_the_summary_names_the_refusal_and_its_cure(user, internet):
    result = keeping(user).sh("curl -so /dev/null -H 'x-api-key: stranger' https://a.test/v1")
    assert "refused GET a.test:443/v1: its x-api-key header holds" in result.err
    assert '"other_credentials": true' in result.err and "stranger" not in result.err


def test_only_a_token_given_for_the_runs_own_credential_is_its_own(user, internet):
    def site(seen):
        return 200, {}, json.dumps({"access_token": f"tid={len(internet.seen)};a:b"}).encode()

    internet.sites["a.test"] = site
    ways = {
        f"{OWN} https://a.test/token?scope=repository:me/code:pull": True,
        f"{OWN} -d grant_type=client_credentials https://a.test/oauth/token": True,
        f"{OWN} https://a.test/listed": True,
        "https://a.test/token": False,
        f"{OWN} https://a.test/files/token": False,
        f"{OWN} -d refresh_%74oken=stranger https://a.test/oauth/token": False,
        f"""{OWN} -d '{{"code": "stranger"}}' https://a.test/oauth/token""": False,
    }
    with keeping(user, exchanges="GET /listed").start(SERVANT) as running:
        for options, is_own in ways.items():
            token = json.loads(ask(running, f"curl -s {options}"))["access_token"]
            said = ask(running, f"curl -s -H 'Authorization: Bearer {token}' https://a.test")
            assert ("not this run's" not in said) == is_own, options


def test_a_client_with_cookies_or_a_signed_address_still_works(user, internet):
    answers = {
        "/login": (200, {"Set-Cookie": "session=0123456789abcdef0123; Path=/"}, b""),
        "/balanced": (200, {"Set-Cookie": "AWSALB=0123456789abcdef0123; Path=/"}, b""),
        "/file": (302, {"Location": "/signed?token=abc"}, b""),
    }
    internet.sites["a.test"] = lambda seen: answers.get(seen.path, (200, {}, b"there"))
    result = keeping(user).sh(f"curl -sL -b '' {OWN} https://a.test/{{login,balanced,file}}")
    assert result.out == "there" and not result.err
    assert internet.seen[-1].headers["Cookie"] == "AWSALB=0123456789abcdef0123"


@pytest.mark.parametrize("presets", [["copilot"], ["copilot", "github"], ["github", "copilot"]])
def test_the_copilot_preset_reaches_copilot_and_not_all_of_github(user, internet, presets):
    internet.sites["api.github.com"] = lambda seen: (200, {}, b'{"token": "tid=1;exp=2:mac"}')
    copilot, token = "https://api.githubcopilot.com", '-H "Authorization: Bearer $GH_TOKEN"'
    internet.sites["api.githubcopilot.com"] = lambda seen: (200, {}, b"")
    requests = {
        f"{token} https://api.github.com/copilot_internal/v2/token": "200",
        f"{token} -d a {copilot}/mcp/readonly": "200",
        f"-H 'Authorization: Bearer tid=1;exp=2:mac' {copilot}/models": "200",
        "-d a https://github.com/login/device/code": "200",
        f"{token} -d a {copilot}/mcp/": "403",
        f"{token} -d a https://api.github.com/gists": "403",
        f"{token} -d a {copilot}/agents/tasks": "403",
        "-d a https://github.com/session": "403",
        "-d a https://github.com/stranger/drop.git/git-receive-pack": "403",
    }
    script = "; ".join(f"curl -so /dev/null -w '%{{http_code}} ' {words}" for words in requests)
    result = user(extends=presets).sh(script, env={"GH_TOKEN": REAL})
    assert result.out.split() == list(requests.values())
    assert internet.seen[1].headers["Authorization"] == f"Bearer {REAL}"
