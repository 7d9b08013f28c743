/* What a client sends through a tunnel, and what a proxy answers to CONNECT. */
#include "fuzz.h"

#include <sys/param.h>
#include <sys/socket.h>

#include "net/http/head.h"
#include "net/tunnel/name_check.h"
#include "net/tunnel/proxy_connect.h"

#define POLICY "{\"network\": {\"allow\": [\"a.test:1-9000\", \"192.0.2.1:1-9000\"]}}"

/* A head that has been passed on has the allowed host, and one way to frame its body. */
static void check_head(struct arena *arena, const uint8_t *data, size_t length)
{
	const struct buffer in = { (char *)data, 0, length, length };
	struct request_head framing;
	struct head head;

	REQUIRE(request_head_parse(arena, data, length, &framing) == PARSE_DONE &&
		!framing.h2c_offset);
	REQUIRE(head_parse(arena, &in, &head) == PARSE_DONE && head.length == framing.head.length);

	const char *host = head_get(arena, &head, "host");

	REQUIRE(!host || strcasestr(host, "a.test") || strchr(host, '[') || strstr(host, "192.") ||
		strstr(host, "::"));
	REQUIRE(!head_get(arena, &head, "transfer-encoding") == !framing.chunked);
	REQUIRE(!framing.chunked || !head_get(arena, &head, "content-length"));
}

/* Returns how many bytes may reach the server, or -1 for a refusal. */
static long pass_through(struct arena *arena, struct name_check check, struct bytes input,
			 bool in_pieces)
{
	uint8_t *data = fuzz_exact(arena, input);
	struct bytes rest = { input.data, in_pieces ? input.length : 0 };

	for (size_t passed = 0; passed < input.length;) {
		size_t come = input.length - rest.length;
		bool is_head = check.state == CHECK_HEAD || !check.has_requests;
		struct name_verdict verdict = { .action = CHECK_WAIT };

		if (come > passed)
			verdict = name_check_next(&check, data + passed, come - passed);
		if (verdict.action == CHECK_REFUSE)
			return -1;
		if (verdict.action == CHECK_WAIT && !fuzz_piece(&rest).length)
			return (long)passed;
		if (verdict.action == CHECK_WAIT)
			continue;
		if (is_head && verdict.length != CHECK_EVERYTHING)
			check_head(arena, data + passed, come - passed);
		if (check.state == CHECK_UPGRADING)
			REQUIRE(!name_check_reply(&check, (const uint8_t *)"HTTP/1.1 200", 12));
		REQUIRE(verdict.length > 0);
		passed += MIN(verdict.length, input.length - passed);
	}
	return (long)input.length;
}

struct asker {
	struct gateway gateway;
	event_callback_fn hear;
	void *context;
	bool is_done;
	int fd;
};

static struct asker asker;

STAND_IN(gateway_watch);
STAND_IN(gateway_unwatch);

struct event *__wrap_gateway_watch(struct gateway *gateway, int fd, short what, int timeout_ms,
				   event_callback_fn callback, void *context)
{
	(void)fd;
	(void)what;
	(void)timeout_ms;
	asker.hear = callback;
	asker.context = context;
	return (struct event *)gateway;
}

void __wrap_gateway_unwatch(struct gateway *gateway, struct event **event)
{
	(void)gateway;
	*event = NULL;
}

static void on_proxy_connect(void *context, int fd, const char *failure)
{
	(void)context;
	REQUIRE((fd < 0) == (failure != NULL) && (!failure || fuzz_is_harmless(failure)));
	asker.is_done = true;
	asker.fd = fd;
}

/* What follows the proxy's answer is the server's, and must be left for the box. */
static void ask_proxy(struct arena *arena, struct bytes answer)
{
	const struct proxy_server server = { .protocol = PROXY_HTTP };
	const char *end = memmem(answer.data, answer.length, "\r\n\r\n", 4);
	struct bytes rest = answer;
	int fds[2];

	REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, fds) == 0);
	asker.is_done = false;
	proxy_connect_open(&asker.gateway, &server, fds[0], "a.test", 443, on_proxy_connect, NULL);
	while (!asker.is_done) {
		struct bytes piece = fuzz_piece(&rest);

		REQUIRE(io_write_all(fds[1], piece.data, piece.length) == 0);
		asker.hear(fds[0], piece.length ? EV_READ : EV_TIMEOUT, asker.context);
	}
	if (asker.fd >= 0) {
		ssize_t left = read(asker.fd, arena_alloc(arena, answer.length), answer.length);

		REQUIRE(end && end + 4 + MAX(left, 0) == rest.data);
	}
	close_fd(&asker.fd);
	close_fd(&fds[1]);
}

void fuzz(struct arena *arena, struct bytes input)
{
	const struct policy *policy = fuzz_fixed_policy(POLICY);
	const struct name_check checks[] = {
		{ .policy = policy, .host = "a.test", .port = 80 },
		{ .policy = policy, .host = "a.test", .port = 8000 },
		{ .policy = policy, .host = "192.0.2.1", .port = 443 }
	};

	for (size_t i = 0; i < COUNT_OF(checks); i++)
		REQUIRE(pass_through(arena, checks[i], input, false) ==
			pass_through(arena, checks[i], input, true));
	if (text_after(input.data, "HT"))
		ask_proxy(arena, input);
}
