/* One text, read as a URL, a host, a host's pattern, a request's path, a proxy and NO_PROXY. */
#include "fuzz.h"

#include <arpa/inet.h>

#include "base/address.h"
#include "base/base64.h"
#include "policy/proxy.h"

static void read_host(const char *text)
{
	char host[HOST_SIZE];
	char again[HOST_SIZE];
	struct address address;

	if (!host_canonical(text, host))
		return;
	REQUIRE(host_canonical(host, again) && text_equal(host, again));
	REQUIRE(text_made_of(host, "abcdefghijklmnopqrstuvwxyz" TEXT_DIGITS "-_.:"));
	if (address_parse(host, &address))
		(void)address_classify(&address);
	else /* A resolver must not take a name for an address. */
		REQUIRE(!inet_aton(host, &(struct in_addr){ 0 }));
}

static void read_host_pattern(struct arena *arena, const char *text)
{
	struct host_pattern pattern;
	struct error err;

	if (host_pattern_parse(arena, text, BARE_IS_WEB, &pattern, &err) < 0)
		return;
	REQUIRE(host_pattern_names(&pattern, host_pattern_typical(arena, &pattern)));
	REQUIRE(host_pattern_includes(&pattern, &pattern) && !host_pattern_has_port(&pattern, 0));
}

static bool has_dot_segment(struct arena *arena, const char *path)
{
	const char *closed = arena_printf(arena, "/%s/", path);

	return strstr(closed, "/./") || strstr(closed, "/../");
}

/* The server gets the normal path, so that must read as the one that was judged. */
static void read_path(struct arena *arena, const char *path)
{
	struct readings first;
	struct readings second;
	const char *normal;
	const char *again;

	if (url_read_path(arena, path, &normal, &first))
		return;
	REQUIRE(normal[0] == '/' && !strstr(normal, "//") && !has_dot_segment(arena, normal));
	REQUIRE(!has_dot_segment(arena, first.strict) && !has_dot_segment(arena, first.loose));
	REQUIRE(!has_dot_segment(arena, url_decode(arena, normal, "").data));
	REQUIRE(!url_read_path(arena, normal, &again, &second) && text_equal(normal, again));
	REQUIRE(text_equal(first.strict, second.strict) && text_equal(first.loose, second.loose));
}

static void read_url(struct arena *arena, const char *text)
{
	char endpoint[ENDPOINT_SIZE];
	struct url url;
	struct url again;

	if (!url_parse(arena, text, &url))
		return;
	host_endpoint(url.host, url.port, endpoint);
	REQUIRE(url_parse(arena, arena_printf(arena, "http://%s%s", endpoint, url.target), &again));
	REQUIRE(text_equal(url.host, again.host) && url.port == again.port);
	REQUIRE(url.target[0] == '/' && text_equal(url.target, again.target));
}

static void read_proxy(struct arena *arena, const char *text)
{
	const struct policy policy = {
		.proxy = { .text = text, .origin.file = "input", .path = text }
	};
	struct proxy proxy;
	struct error err;
	struct bytes pair;

	if (proxy_choose(arena, &policy, &proxy, &err) == 0 && proxy.servers[0].credentials)
		REQUIRE(base64_decode(arena, proxy.servers[0].credentials, &pair) &&
			memchr(pair.data, ':', pair.length));
	text_copy(proxy.servers[PROXY_FOR_TLS].host, HOST_SIZE, "proxy.test");
	proxy.exceptions = text_split(arena, text, ", ");
	(void)proxy_for(&proxy, PROXY_FOR_TLS, "a.test", 443);
	(void)proxy_for(&proxy, PROXY_FOR_TLS, "192.0.2.1", 80);
}

void fuzz(struct arena *arena, struct bytes input)
{
	read_host(input.data);
	read_host_pattern(arena, input.data);
	read_path(arena, input.data);
	read_url(arena, input.data);
	read_proxy(arena, input.data);
	(void)url_read_pattern(arena, input.data);
	(void)url_query_values(arena, input.data, "_method");
	REQUIRE(fuzz_is_harmless(text_shown(arena, input.data)));
}
