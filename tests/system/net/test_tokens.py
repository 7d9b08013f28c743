"""Tokens are counted as each API reports them, and limits.tokens ends the box."""

import gzip
import json
import threading
import time

import pytest

from harness import PATIENCE_SECONDS

ANTHROPIC = "api.anthropic.com/v1/messages"
GEMINI = "generativelanguage.googleapis.com/v1beta/models/m"
CODE_ASSIST = "cloudcode-pa.googleapis.com/v1internal"
HOSTS = ["api.anthropic.com", "api.openai.com", "chatgpt.com", "*.googleapis.com"]
POSING = {"text": '"usage": {"input_tokens": 9999}', "input": {"usage": {"input_tokens": 9999}}}

CLAUDE_USAGE = {
    "input_tokens": 100,
    "cache_creation_input_tokens": 200,
    "cache_read_input_tokens": 300,
    "cache_creation": {"ephemeral_5m_input_tokens": 200},
    "output_tokens": 400,
}
CLAUDE_START = {"type": "message_start", "message": {"usage": {**CLAUDE_USAGE, "output_tokens": 1}}}
STEPS = [{"input_tokens": 500, "output_tokens": 300}, {"input_tokens": 150, "output_tokens": 50}]
RESPONSE = {
    "usage": {
        "input_tokens": 600,
        "input_tokens_details": {"cached_tokens": 500},
        "output_tokens": 400,
        "output_tokens_details": {"reasoning_tokens": 300},
        "total_tokens": 1000,
    }
}
RESPONSE_EVENTS = [
    {"type": "response.created", "response": {"usage": None}},
    {"type": "response.completed", "response": RESPONSE},
]
CHAT = {"usage": {"prompt_tokens": 600, "completion_tokens": 400, "total_tokens": 1000}}
GEMINI_CHUNKS = [
    {"candidates": [{}], "usageMetadata": {"promptTokenCount": 500, "totalTokenCount": 500}},
    {
        "candidates": [{"finishReason": "STOP"}],
        "usageMetadata": {
            "promptTokenCount": 500,
            "cachedContentTokenCount": 400,
            "candidatesTokenCount": 200,
            "thoughtsTokenCount": 200,
            "toolUsePromptTokenCount": 100,
            "totalTokenCount": 1000,
        },
    },
]


def events(*values):
    return "".join(f"event: e\r\ndata: {json.dumps(value)}\r\n\r\n" for value in values)


# Each of these costs 1000.
ANSWERS = {
    ANTHROPIC: events(CLAUDE_START, POSING, {"usage": {"output_tokens": 400}}),
    f"{ANTHROPIC}?whole": json.dumps({"content": [POSING], "usage": CLAUDE_USAGE}),
    f"{ANTHROPIC}?steps": json.dumps({"usage": {**STEPS[1], "iterations": STEPS}}),
    f"{ANTHROPIC}?lines": f"data: {json.dumps(CHAT, indent=1)}".replace("\n", "\ndata: ") + "\n\n",
    "api.openai.com/v1/responses": events(*RESPONSE_EVENTS),
    "api.openai.com/v1/responses?gzip": json.dumps(RESPONSE),
    "api.openai.com/v1/chat/completions": events({"usage": None}, CHAT) + "data: [DONE]\n\n",
    "chatgpt.com/backend-api/codex/responses": events(*RESPONSE_EVENTS),
    f"{GEMINI}:generateContent": json.dumps(GEMINI_CHUNKS[1], indent=2),
    f"{GEMINI}:streamGenerateContent": json.dumps(GEMINI_CHUNKS, indent=2),
    f"{GEMINI}:streamGenerateContent?alt=sse": events(*GEMINI_CHUNKS),
    f"{CODE_ASSIST}:streamGenerateContent": events(*({"response": c} for c in GEMINI_CHUNKS)),
}
FREE = [f"{ANTHROPIC}/count_tokens", f"{ANTHROPIC}?refused", f"{CODE_ASSIST}:loadCodeAssist"]


def model(seen):
    text = ANSWERS.get(seen.host + seen.path, '{"input_tokens": 5}').encode()
    if "gzip" in seen.path:
        return 200, {"Content-Encoding": "gzip"}, gzip.compress(text)
    return 429 if "refused" in seen.path else 200, {}, text


@pytest.fixture
def models(internet):
    internet.sites.update({url.split("/")[0]: model for url in ANSWERS})
    return internet


def run(user, script, tokens="2M", **policy):
    policy = {"allow": HOSTS, "limits": {"tokens": tokens} if tokens else {}, **policy}
    result = user("--status", user.home / "status", **policy).sh(script)
    return result, json.loads((user.home / "status").read_text())


@pytest.mark.parametrize("url", ANSWERS)
def test_a_looping_agent_is_ended_within_one_request_of_its_budget(user, models, url):
    result, status = run(user, f"while :; do curl -s -d '{{}}' 'https://{url}'; done", 2500)
    assert (result.code, status["reason"], len(models.seen)) == (124, "tokens", 3)
    assert status["tokens"] == 3000 and "estimated_tokens" not in status
    assert "the box reached its token limit of 2500" in result.err


def test_requests_that_go_out_together_do_not_overshoot(user, models):
    script = f"for n in $(seq 20); do curl -s -d a https://{ANTHROPIC} & done; wait"
    assert run(user, script, "4.5k")[1]["tokens"] == 5000 and len(models.seen) == 5
    result, status = run(user, script, "21k")
    assert result.ok and status["tokens"] == 20000


def test_a_cheap_answer_makes_no_room_for_many_long_requests(user, models):
    def by_length(seen):
        time.sleep(0.1)  # a model takes its time, so requests that do not wait overlap
        return 200, {}, json.dumps({"usage": {"input_tokens": len(seen.body) // 4}}).encode()

    models.sites["api.anthropic.com"] = by_length
    long = f"head -c 40000 /dev/zero | curl -s --data-binary @- https://{ANTHROPIC}"
    script = f"curl -s -d abcd https://{ANTHROPIC}; for n in $(seq 9); do {long} & done; wait"
    assert run(user, script, "15k")[1]["tokens"] == 20001 and len(models.seen) == 3


def test_tokens_are_counted_without_a_budget_and_some_requests_are_free(user, models):
    secrets = {"TERM": {"hosts": ["api.anthropic.com", "*.googleapis.com"]}}
    script = "; ".join(f"curl -s -d a 'https://{url}'" for url in [ANTHROPIC, *FREE])
    result, status = run(user, script, None, secrets=secrets)
    assert result.ok and status["tokens"] == 1000 and len(models.seen) == 4


def test_an_answer_without_usage_is_not_free_and_a_batch_is_refused(user, models):
    result, status = run(user, f"head -c 40000 /dev/zero | curl -s -T- https://{ANTHROPIC}?silent")
    assert status["tokens"] == status["estimated_tokens"] == 10000 + 4 + 4096
    assert "cannot count a batch" in run(user, f"curl -s -d a https://{ANTHROPIC}/batches")[0].out
    assert run(user, f"curl -s -d a https://{ANTHROPIC}/batches", None)[0].out.startswith("{")


def raw_model(serve, internet, handler):
    def secured(connection):
        with internet.tls.wrap_socket(connection, server_side=True) as peer:
            reader = peer.makefile("rb")
            head = b"".join(iter(reader.readline, b"\r\n"))
            handler(peer, reader, head)

    serve(secured, 443)
    return {"allow": "raw.test", "secrets": {"TERM": {"hosts": "raw.test"}}}


CONNECT = """python3 - <<'END'
import socket, ssl
peer = socket.create_connection(("raw.test", 443))
peer = ssl.create_default_context().wrap_socket(peer, server_hostname="raw.test")
reader = peer.makefile("rb")
%s
END"""


@pytest.mark.parametrize("awaits_start", [True, False])
def test_an_answer_that_the_box_cuts_short_is_not_free(user, serve, internet, awaits_start):
    asked = threading.Event()

    def stall(peer, reader, head):
        asked.set()
        if awaits_start:
            peer.sendall(f"HTTP/1.1 200 OK\r\n\r\n{events(CLAUDE_START)}".encode())
        reader.read()

    program = r'peer.sendall(b"POST /v1/messages HTTP/1.1\r\nHost: raw.test\r\n\r\n")'
    program += '\nwhile b"data" not in reader.readline(): pass' * awaits_start
    _, status = run(user, CONNECT % program, **raw_model(serve, internet, stall))
    assert asked.wait(PATIENCE_SECONDS) and status["estimated_tokens"] >= 4096
    assert status["tokens"] - status["estimated_tokens"] == 601 * awaits_start


def test_each_answer_in_a_websocket_counts(user, serve, internet):
    heads, answered = [], []

    def converse(peer, reader, head):
        heads.append(head)
        peer.sendall(b"HTTP/1.1 101 OK\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\r\n")
        while reader.read(8):
            answered.append(True)
            first, last = (json.dumps(event).encode().ljust(300) for event in RESPONSE_EVENTS)
            frames = [b"\x81\x7e\x01\x2c", first, b"\x01\x64", last[:100], b"\x89\x01{"]
            peer.sendall(b"".join([*frames, b"\x80\x7e\x00\xc8", last[100:]]))

    program = r"""
peer.sendall(b"GET /v1/responses HTTP/1.1\r\nHost: raw.test\r\nUpgrade: websocket\r\n"
             b"Sec-WebSocket-Extensions: permessage-deflate\r\n\r\n")
while reader.readline().strip(): pass
while peer.send(b"\x81\x82\0\0\0\0{}") and reader.read(613): pass"""
    _, status = run(user, CONNECT % program, 2500, **raw_model(serve, internet, converse))
    assert (status["reason"], status["tokens"], len(answered)) == ("tokens", 3000, 3)
    assert b"deflate" not in heads[0]


def test_a_host_that_cannot_be_counted_is_named_at_launch(user):
    secrets = {"TERM": {"hosts": "b.test"}}
    said = run(user, "true", allow=["a.test", "b.test", "api.openai.com"], secrets=secrets)[0].err
    assert "cannot count what is used at a.test;" in said and "at b.test, except" in said
    assert "openai.com" not in said and not run(user, "true", None, allow="a.test")[0].err


@pytest.mark.parametrize("tokens", ["0", "-1", "2 MiB", "1.5", "many"])
def test_a_budget_that_cannot_be_meant_is_an_error(user, tokens):
    assert user(limits={"tokens": tokens}).check().refused("is not a number of tokens")
