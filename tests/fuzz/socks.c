/* A SOCKS proxy's answers. However they are cut, the outcome and the bytes taken are the same. */
#include "fuzz.h"

#include <sys/param.h>

#include "net/tunnel/socks.h"

enum { LONGEST_ANSWER_BYTES = 262 };

static const char *converse(struct arena *arena, const struct proxy_server *server,
			    struct bytes input, size_t step)
{
	struct socks socks = { .server = server, .host = "a.test", .port = 443 };
	AUTO_BUFFER struct buffer sent = { 0 };
	const char *failure = socks_begin(&socks, &sent);
	struct bytes answer = { input.data, 0 };
	size_t taken = 0;

	while (!failure && socks.stage != SOCKS_CONNECTED) {
		struct bytes exact = { (char *)fuzz_exact(arena, answer), answer.length };
		size_t missing = socks_missing(&socks, exact);
		size_t got = MIN(MIN(missing, step), input.length - taken);

		REQUIRE(missing <= LONGEST_ANSWER_BYTES - answer.length);
		taken += got;
		answer.length += got;
		if (missing && !got)
			return "cut short";
		if (missing)
			continue;
		failure = socks_hear(&socks, exact, &sent);
		answer = (struct bytes){ input.data + taken, 0 };
	}
	/* Only a proxy that asks for the password is sent it. */
	REQUIRE(!memmem(sent.data, sent.end, "hush", 4) || text_after(input.data, "\5\2"));
	return arena_printf(arena, "%zu %s", taken, failure ? failure : "");
}

void fuzz(struct arena *arena, struct bytes input)
{
	static const struct proxy_server servers[] = {
		{ .protocol = PROXY_SOCKS4 },
		{ .protocol = PROXY_SOCKS5 },
		{ .protocol = PROXY_SOCKS5,
		  .user = { "me", 2 },
		  .password = { "hush", 4 },
		  .credentials = "" },
	};

	for (size_t i = 0; i < COUNT_OF(servers); i++)
		REQUIRE(text_equal(converse(arena, &servers[i], input, 1),
				   converse(arena, &servers[i], input, SIZE_MAX)));
}
