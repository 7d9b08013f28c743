/* Asks a proxy for a connection and reads its answers, in the gateway. The box never sees them. */
#include "net/tunnel/proxy_connect.h"

#include <sys/socket.h>

#include "base/cleanup.h"
#include "base/text.h"
#include "net/http/head.h"
#include "net/tunnel/socks.h"

enum { PATIENCE_MS = 120000, MAX_ANSWER_BYTES = 16384 };

struct proxy_connect {
	struct gateway *gateway;
	int fd;
	struct event *event;
	struct buffer answer;
	struct socks socks;
	proxy_connect_done *done;
	void *context;
};

static void finish(struct proxy_connect *pending, const char *failure)
{
	gateway_unwatch(pending->gateway, &pending->event);
	if (failure)
		close_fd(&pending->fd);
	pending->done(pending->context, pending->fd, failure);
	buffer_free(&pending->answer);
	free(pending);
}

static void judge_answer(struct proxy_connect *pending)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct head head;

	if (head_parse(&arena, &pending->answer, &head) != PARSE_DONE ||
	    !text_after(head.words[0], "HTTP/1.") || !text_made_of(head.words[1], TEXT_DIGITS))
		finish(pending, "its answer is not HTTP");
	else if (text_equal(head.words[1], "407"))
		finish(pending, "it answered 407; put the right user and password in its URL");
	else if (head.words[1][0] != '2')
		finish(pending, arena_printf(&arena, "it answered %.3s", head.words[1]));
	else
		finish(pending, NULL);
}

/* Peeks first: what follows the proxy's answer is the server's, and must stay in the socket. */
static void on_answer(int fd, short what, void *context)
{
	struct proxy_connect *pending = context;
	struct buffer *answer = &pending->answer;
	size_t known = buffer_length(answer);
	char *room = buffer_room(answer, MAX_ANSWER_BYTES);
	ssize_t seen = recv(fd, room, MAX_ANSWER_BYTES - known, MSG_PEEK);

	if (seen < 0 && errno == EAGAIN && !(what & EV_TIMEOUT))
		return;

	const char *end =
		seen > 0 ? memmem(buffer_front(answer), known + (size_t)seen, "\r\n\r\n", 4) : NULL;
	ssize_t wanted = end ? end + 4 - room : seen;

	if (seen <= 0 || recv(fd, room, (size_t)wanted, 0) != wanted) {
		finish(pending, "it gave no answer");
		return;
	}
	answer->end += (size_t)wanted;
	if (end)
		judge_answer(pending);
}

/* Each request is far smaller than a new socket's buffer. */
static bool send_request(int fd, const struct buffer *request)
{
	return send(fd, buffer_front(request), buffer_length(request), MSG_NOSIGNAL) ==
	       (ssize_t)buffer_length(request);
}

static void on_socks_answer(int fd, short what, void *context)
{
	struct proxy_connect *pending = context;
	struct buffer *answer = &pending->answer;
	size_t missing = socks_missing(&pending->socks, buffer_bytes(answer));
	ssize_t got = recv(fd, buffer_room(answer, missing), missing, 0);
	AUTO_BUFFER struct buffer request = { 0 };

	if (got < 0 && errno == EAGAIN && !(what & EV_TIMEOUT))
		return;
	if (got <= 0) {
		finish(pending,
		       buffer_length(answer) ? "its answer is cut short" : "it gave no answer");
		return;
	}
	answer->end += (size_t)got;
	if (socks_missing(&pending->socks, buffer_bytes(answer)))
		return;

	const char *failure = socks_hear(&pending->socks, buffer_bytes(answer), &request);

	buffer_free(answer);
	if (failure || pending->socks.stage == SOCKS_CONNECTED)
		finish(pending, failure);
	else if (!send_request(fd, &request))
		finish(pending, "it could not be asked");
}

static void write_connect(const struct proxy_server *server, const char *host, uint16_t port,
			  struct buffer *request)
{
	char endpoint[ENDPOINT_SIZE];

	host_endpoint(host, port, endpoint);
	buffer_printf(request, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n", endpoint, endpoint);
	if (server->credentials)
		buffer_printf(request, "Proxy-Authorization: Basic %s\r\n", server->credentials);
	buffer_add_text(request, "\r\n");
}

void proxy_connect_open(struct gateway *gateway, const struct proxy_server *server, int fd,
			const char *host, uint16_t port, proxy_connect_done *done, void *context)
{
	struct proxy_connect *pending = must_have(malloc(sizeof(*pending)));
	bool is_http = server->protocol == PROXY_HTTP;
	AUTO_BUFFER struct buffer request = { 0 };
	const char *failure = NULL;

	*pending =
		(struct proxy_connect){ .gateway = gateway,
					.fd = fd,
					.socks = { .server = server, .host = host, .port = port },
					.done = done,
					.context = context };
	if (is_http)
		write_connect(server, host, port, &request);
	else
		failure = socks_begin(&pending->socks, &request);
	if (failure || !send_request(fd, &request) ||
	    !(pending->event = gateway_watch(gateway, fd, EV_READ | EV_PERSIST, PATIENCE_MS,
					     is_http ? on_answer : on_socks_answer, pending)))
		finish(pending, failure ? failure : "it could not be asked");
}
