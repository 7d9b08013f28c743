/* Asks a proxy for a passage. Nothing of the proxy's own answer reaches the box. */
#include "gateway/passage.h"

#include <sys/socket.h>

#include "base/cleanup.h"
#include "base/text.h"
#include "gateway/head.h"

enum { PATIENCE_MS = 120000, MAX_ANSWER_BYTES = 16384 };

struct passage {
	struct gateway *gateway;
	int fd;
	struct event *event;
	struct buffer answer;
	passage_done *done;
	void *context;
};

static void finish(struct passage *passage, const char *failure)
{
	gateway_unwatch(passage->gateway, &passage->event);
	if (failure)
		close_fd(&passage->fd);
	passage->done(passage->context, passage->fd, failure);
	buffer_free(&passage->answer);
	free(passage);
}

static void judge_answer(struct passage *passage)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct head head;

	if (head_parse(&arena, &passage->answer, &head) != PARSE_DONE ||
	    !text_after(head.words[0], "HTTP/1.") || !text_made_of(head.words[1], TEXT_DIGITS))
		finish(passage, "its answer is not HTTP");
	else if (text_equal(head.words[1], "407"))
		finish(passage, "it answered 407; put the right user and password in its URL");
	else if (head.words[1][0] != '2')
		finish(passage, arena_printf(&arena, "it answered %.3s", head.words[1]));
	else
		finish(passage, NULL);
}

/* What follows the answer is the server's, and has to stay in the socket. */
static void on_answer(int fd, short what, void *context)
{
	struct passage *passage = context;
	struct buffer *answer = &passage->answer;
	size_t known = buffer_length(answer);
	char *room = buffer_room(answer, MAX_ANSWER_BYTES);
	ssize_t seen = recv(fd, room, MAX_ANSWER_BYTES - known, MSG_PEEK);

	if (seen < 0 && errno == EAGAIN && !(what & EV_TIMEOUT))
		return;

	const char *end =
		seen > 0 ? memmem(buffer_front(answer), known + (size_t)seen, "\r\n\r\n", 4) : NULL;
	ssize_t wanted = end ? end + 4 - room : seen;

	if (seen <= 0 || recv(fd, room, (size_t)wanted, 0) != wanted) {
		finish(passage, "it gave no answer");
		return;
	}
	answer->end += (size_t)wanted;
	if (end)
		judge_answer(passage);
}

void passage_open(struct gateway *gateway, int fd, const char *host, uint16_t port,
		  passage_done *done, void *context)
{
	struct passage *passage = must_have(malloc(sizeof(*passage)));
	const char *credentials = gateway->request->proxy->credentials;
	AUTO_BUFFER struct buffer request = { 0 };
	char endpoint[ENDPOINT_SIZE];

	*passage =
		(struct passage){ .gateway = gateway, .fd = fd, .done = done, .context = context };
	host_endpoint(host, port, endpoint);
	buffer_printf(&request, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n", endpoint, endpoint);
	if (credentials)
		buffer_printf(&request, "Proxy-Authorization: Basic %s\r\n", credentials);
	buffer_add_text(&request, "\r\n");
	if (write(fd, buffer_front(&request), buffer_length(&request)) !=
		    (ssize_t)buffer_length(&request) ||
	    !(passage->event = gateway_watch(gateway, fd, EV_READ | EV_PERSIST, PATIENCE_MS,
					     on_answer, passage)))
		finish(passage, "it could not be asked");
}
