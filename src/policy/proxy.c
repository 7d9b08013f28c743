/* Chooses the proxies and the hosts that they serve, as curl does. No message shows a password. */
#include "policy/proxy.h"

#include "base/address.h"
#include "base/base64.h"
#include "base/text.h"

#define EXPECTED                                                                       \
	"is not a plain HTTP proxy or a SOCKS one, like http://proxy.example:3128 or " \
	"socks5h://proxy.example:1080"

enum { CURL_DEFAULT_PORT = 1080, SOCKS_MAX_FIELD_BYTES = 255 };

static const struct scheme {
	const char *prefix;
	enum proxy_protocol protocol;
	bool wants_address;
} schemes[] = {
	{ "http://", PROXY_HTTP, false },    { "socks5h://", PROXY_SOCKS5, false },
	{ "socks5://", PROXY_SOCKS5, true }, { "socks4a://", PROXY_SOCKS4, false },
	{ "socks4://", PROXY_SOCKS4, true }, { "socks://", PROXY_SOCKS4, true },
	{ "", PROXY_HTTP, false },
};

/*
 * The first that is set counts. As in curl, HTTP_PROXY is not read, since a CGI's client can set
 * it. Beyond curl, https_proxy also serves whatever has no other proxy.
 */
static const char *const variables[PROXY_USES] = {
	[PROXY_FOR_TLS] = "https_proxy HTTPS_PROXY all_proxy ALL_PROXY",
	[PROXY_FOR_HTTP] = "http_proxy all_proxy ALL_PROXY https_proxy HTTPS_PROXY",
	[PROXY_FOR_OTHER] = "all_proxy ALL_PROXY https_proxy HTTPS_PROXY",
};

static bool means_none(const char *text)
{
	return !*text || strcasecmp(text, "none") == 0;
}

static void read_user_info(struct arena *arena, const char *text, struct proxy_server *out)
{
	size_t length = strcspn(text, ":");
	struct bytes pair =
		url_decode(arena, arena_printf(arena, "%s%s", text, text[length] ? "" : ":"), "");

	out->user = url_decode(arena, arena_copy(arena, text, length), "");
	out->password = (struct bytes){ pair.data + out->user.length + 1,
					pair.length - out->user.length - 1 };
	out->credentials = base64_encode(arena, pair.data, pair.length);
}

static bool has_port(const char *authority)
{
	const char *colon = strrchr(authority, ':');

	return colon && !strpbrk(colon, "@]");
}

/* `http_port` is for an HTTP proxy that is given without one. Returns NULL for a bad URL. */
static const struct scheme *parse(struct arena *arena, const char *text, uint16_t http_port,
				  struct proxy_server *out)
{
	const struct scheme *scheme = schemes;
	struct url url;

	while (strncasecmp(text, scheme->prefix, strlen(scheme->prefix)) != 0)
		scheme++;
	text += strlen(scheme->prefix);
	if (!url_parse(arena, arena_printf(arena, "http://%s", text), &url) ||
	    !text_equal(url.target, "/"))
		return NULL;
	*out = (struct proxy_server){ .port = url.port,
				      .protocol = scheme->protocol,
				      .wants_address = scheme->wants_address };
	text_copy(out->host, sizeof(out->host), url.host);
	if (!has_port(text))
		out->port = scheme->protocol == PROXY_HTTP ? http_port : CURL_DEFAULT_PORT;
	if (url.user_info)
		read_user_info(arena, url.user_info, out);
	if (scheme->protocol != PROXY_HTTP && (out->user.length > SOCKS_MAX_FIELD_BYTES ||
					       out->password.length > SOCKS_MAX_FIELD_BYTES))
		return NULL;
	return scheme;
}

int value_proxy(const struct value_context *context, struct setting *setting)
{
	char endpoint[ENDPOINT_SIZE];
	struct proxy_server server;

	setting->path = setting->text;
	if (means_none(setting->text))
		return 0;

	const struct scheme *scheme = parse(context->arena, setting->text, 80, &server);

	if (!scheme)
		return fail(context->err, "this " EXPECTED ", or \"none\"");
	host_endpoint(server.host, server.port, endpoint);
	if (server.credentials) {
		const char *user = setting->text + strlen(scheme->prefix);

		setting->text = arena_printf(context->arena, "%s%.*s:***@%s",
					     *scheme->prefix ? scheme->prefix : "http://",
					     (int)strcspn(user, ":@"), user, endpoint);
	}
	return 0;
}

/* The value of the first of the variables that is not empty, or "". */
static const char *first_set(struct arena *arena, const char *names, const char **name)
{
	TEXT_EACH(word, arena, names, " ") {
		const char *value = getenv(*name = *word);

		if (value && *value)
			return value;
	}
	return "";
}

int proxy_choose(struct arena *arena, const struct policy *policy, struct proxy *out,
		 struct error *err)
{
	const struct setting *setting = &policy->proxy;
	const char *source = NULL;

	*out = (struct proxy){ .exceptions = text_split(
				       arena, first_set(arena, "no_proxy NO_PROXY", &source),
				       ", \t") };
	for (size_t use = 0; use < PROXY_USES; use++) {
		const char *text = setting->text ? setting->path :
						   first_set(arena, variables[use], &source);

		if (means_none(text))
			continue;
		if (!parse(arena, text, setting->text ? 80 : CURL_DEFAULT_PORT, &out->servers[use]))
			return fail(err, "your %s " EXPECTED "; to go without it, add %s", source,
				    policy_options_adding(arena, policy,
							  "{\"network\": {\"proxy\": \"none\"}}"));
		out->servers[use].source = setting->text ? origin_text(arena, &setting->origin) :
							   source;
	}
	return 0;
}

static bool is_in_subnet(const char *host, const char *first_text, const char *bits_text)
{
	struct address address;
	struct address first;

	if (!address_parse(host, &address) || !address_parse(first_text, &first) ||
	    address_is_v4(&address) != address_is_v4(&first) ||
	    !text_made_of(bits_text, TEXT_DIGITS))
		return false;

	unsigned long bits = strtoul(bits_text, NULL, 10) + (address_is_v4(&first) ? 96 : 0);

	for (unsigned long bit = 0; bit < bits && bits <= 128; bit++)
		if ((address.bytes[bit / 8] ^ first.bytes[bit / 8]) & 0x80 >> bit % 8)
			return false;
	return bits <= 128;
}

/* As curl and Go read NO_PROXY: a name stands for all below it too. */
static bool excepts(const char *entry, const char *host, uint16_t port)
{
	char text[ENDPOINT_SIZE];
	char name[HOST_SIZE];
	char *rest = text;
	char *written;
	char *port_text;
	uint16_t only_port = port;

	if (text_equal(entry, "*"))
		return true;
	text_copy(text, sizeof(text), entry + strspn(entry, "*."));
	strsep(&rest, "/");
	if (rest)
		return is_in_subnet(host, text, rest);
	if (!host_split(text, &written, &port_text) || !host_canonical(written, name) ||
	    (port_text && !host_parse_port(port_text, &only_port)) || only_port != port)
		return false;
	return text_equal(host, name) ||
	       host_pattern_names(&(struct host_pattern){ .kind = HOST_BELOW, .name = name }, host);
}

const struct proxy_server *proxy_for(const struct proxy *proxy, enum proxy_use use,
				     const char *host, uint16_t port)
{
	if (!proxy->servers[use].host[0])
		return NULL;
	ARRAY_EACH(entry, &proxy->exceptions)
		if (excepts(*entry, host, port))
			return NULL;
	return &proxy->servers[use];
}

bool proxy_takes_urls(const struct proxy *proxy, const char *host, uint16_t port)
{
	const struct proxy_server *server = proxy_for(proxy, PROXY_FOR_HTTP, host, port);

	return server && server->protocol == PROXY_HTTP;
}

bool proxy_is_at(const struct proxy *proxy, const char *host)
{
	for (size_t use = 0; use < PROXY_USES; use++)
		if (text_equal(proxy->servers[use].host, host))
			return true;
	return false;
}
