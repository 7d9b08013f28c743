/* The keeper's one request on a connection that the gateway has dialled. */
#include "base/clock.h"
#include "base/text.h"
#include "net/logins/state.h"
#include "net/tls/stream.h"

enum { PATIENCE_MS = 120 * 1000 };

static void write_header(struct buffer *out, const char *name, const char *value)
{
	if (*value && !strpbrk(value, "\r\n"))
		buffer_printf(out, "%s: %s\r\n", name, value);
}

static void write_request(const struct post *post, const struct url *url, struct buffer *out)
{
	char authority[ENDPOINT_SIZE];

	host_endpoint(url->host, url->port == 443 && !strchr(url->host, ':') ? 0 : url->port,
		      authority);
	buffer_printf(out, "POST %s HTTP/1.1\r\nHost: %s\r\n", url->target, authority);
	write_header(out, "User-Agent", post->user_agent);
	write_header(out, "Authorization", post->authorization);
	buffer_printf(out,
		      "Accept: application/json\r\nAccept-Encoding: identity\r\n"
		      "Content-Type: application/%s\r\nContent-Length: %zu\r\n"
		      "Connection: close\r\n\r\n%s",
		      post->is_form ? "x-www-form-urlencoded" : "json", strlen(post->body),
		      post->body);
}

/* Returns why there is no answer, or NULL. */
static const char *converse(struct keeper *keeper, struct stream *server,
			    struct endpoint_answer *out)
{
	const int64_t give_up_ms = clock_steady_ms() + PATIENCE_MS;

	for (;;) {
		server->may_read = server->may_write = true;
		for (bool changed = true; changed;) {
			changed = stream_fill(server);
			changed |= stream_flush(server);
		}

		bool no_more = server->has_ended || buffer_length(&server->in) >= STREAM_BYTES;
		enum parse_result result = endpoint_answer_parse(
			&keeper->zlib, buffer_bytes(&server->in), no_more, out);

		if (result == PARSE_DONE)
			return NULL;
		if (stream_verify_error(server))
			return stream_verify_error(server);
		if (result == PARSE_BAD || no_more)
			return server->failure ? server->failure :
						 "it is malformed, cut short or over 64 KiB";
		if (!keeper_wait(keeper, server->fd, server->may_write ? POLLIN : POLLIN | POLLOUT,
				 give_up_ms))
			return "it took more than 2 minutes";
	}
}

int keeper_post(struct keeper *keeper, int server_fd, const struct post *post,
		struct endpoint_answer *out, struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct stream server = { .fd = server_fd };
	const char *fault = "TLS could not be set up";
	struct url url;

	if (url_parse(&arena, post->url, &url) && io_set_nonblocking(server_fd) == 0 &&
	    (keeper->tls.to_server || tls_open_client(&keeper->tls, keeper->request->keyring)) &&
	    stream_secure(&server, &keeper->tls.lib, tls_connect(&keeper->tls, url.host))) {
		write_request(post, &url, &server.out);
		fault = converse(keeper, &server, out);
	}
	stream_release(&server);
	return fault ? fail(err, "no usable answer came from %s: %s", post->url, fault) : 0;
}
