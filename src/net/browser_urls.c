/* Runs in the gateway: judges each URL that the box wants opened, and tells the monitor. */
#include "base/message.h"
#include "base/text.h"
#include "net/protocol.h"
#include "net/state.h"
#include "policy/request.h"

/* OAuth names its callback in the query, under one key or another. */
static uint16_t callback_port(struct arena *arena, const char *target)
{
	struct url url;

	TEXT_EACH(field, arena, strchrnul(target, '?'), "?&") {
		const char *value = strchr(*field, '=');

		if (value && url_parse(arena, url_decode(arena, value + 1, "").data, &url) &&
		    host_is_localhost(url.host))
			return url.port;
	}
	return 0;
}

/*
 * The user's browser is another way out of the box, so it may open only what the box could request
 * itself. A browser sends a path as it is written, so that must be the very path that was judged.
 */
static bool may_open(struct gateway *gateway, struct arena *arena, const struct url *url)
{
	struct terms terms = terms_for(gateway->policy, url->host, url->port);
	struct request_verdict verdict = request_judge(arena, &terms, "GET", url->target);
	bool has_override = terms.restriction &&
			    url_query_values(arena, verdict.query, "_method").count;

	return verdict.ruling.allowed && verdict.kind == REQUEST_PLAIN && !has_override &&
	       text_equal(verdict.target, url->target) &&
	       !sensitive_refuses(gateway, host_is_localhost(url->host) ? "localhost" : url->host,
				  url->port);
}

static void pass_on(struct gateway *gateway, const char *text)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct url_request request = { 0 };
	struct url url;

	text_copy(request.url, sizeof(request.url), text);
	if (url_parse(&arena, text, &url) && may_open(gateway, &arena, &url)) {
		request.may_open = true;
		request.callback_port = callback_port(&arena, url.target);
	}
	gateway_tell(gateway, GATEWAY_URL, &request, sizeof(request));
}

/* A write of up to PIPE_BUF bytes to the FIFO arrives whole, so lines need no reassembly. */
bool login_serve(struct gateway *gateway, struct served_socket *served)
{
	AUTO_ARENA struct arena arena = { 0 };
	char text[4 * URL_MAX_BYTES];
	ssize_t length = read(served->socket.fd, text, sizeof(text) - 1);

	if (length <= 0)
		return false;
	text[length] = '\0';

	TEXT_EACH(line, &arena, text, "\n")
		if (strlen(*line) < URL_MAX_BYTES)
			pass_on(gateway, *line);
	return true;
}
