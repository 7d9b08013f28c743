/* Connects to an allowed host. Addresses are raced, so a dead IPv6 route costs only a moment. */
#include "gateway/dial.h"

#include <netinet/tcp.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "base/text.h"
#include "gateway/lookup.h"

enum { HEAD_START_MS = 250, MAX_AT_ONCE = 4 };

struct attempt {
	struct dial *dial;
	struct address address;
	int fd;
	struct event *event;
};

struct dial {
	struct gateway *gateway;
	const char *host;
	uint16_t port;
	struct reach reach;
	dial_done *done;
	void *context;
	struct lookup_waiter waiter;
	struct attempt attempts[LOOKUP_MAX_ADDRESSES];
	size_t count, started, running;
	struct event *timer;
	int error;
};

static void finish(struct dial *dial, int fd, enum cause cause, const struct rule *rule,
		   const char *detail)
{
	gateway_unwatch(dial->gateway, &dial->timer);
	for (size_t i = 0; i < dial->started; i++) {
		gateway_unwatch(dial->gateway, &dial->attempts[i].event);
		close_fd(&dial->attempts[i].fd);
	}
	gateway_report(dial->gateway, decision_make(cause, rule, dial->host, dial->port, detail));
	dial->done(dial->context, fd);
	free(dial);
}

static void advance(struct dial *dial);

static void on_timer(int fd, short what, void *context)
{
	(void)fd;
	(void)what;
	advance(context);
}

static void on_attempt(int fd, short what, void *context)
{
	struct attempt *attempt = context;
	struct dial *dial = attempt->dial;
	socklen_t size = sizeof(dial->error);
	char address[INET6_ADDRSTRLEN];

	(void)what;
	if (getsockopt(fd, SOL_SOCKET, SO_ERROR, &dial->error, &size) < 0)
		dial->error = errno;
	gateway_unwatch(dial->gateway, &attempt->event);
	if (dial->error == 0) {
		address_format(&attempt->address, address);
		finish(dial, take_fd(&attempt->fd), CAUSE_ALLOWED, dial->reach.rule, address);
		return;
	}
	close_fd(&attempt->fd);
	dial->running--;
	advance(dial);
}

static bool start_attempt(struct dial *dial, struct attempt *attempt)
{
	union socket_address peer;
	socklen_t length = address_to_socket(&attempt->address, dial->port, &peer);
	AUTO_CLOSE int fd = socket(peer.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC,
				   0);

	if (fd < 0 || setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int)) < 0 ||
	    (connect(fd, &peer.any, length) < 0 && errno != EINPROGRESS) ||
	    !(attempt->event = gateway_watch(dial->gateway, fd, EV_WRITE, -1, on_attempt,
					     attempt))) {
		/* That this machine lacks a route says less than what another address answered. */
		if (!dial->error)
			dial->error = errno;
		return false;
	}
	attempt->fd = take_fd(&fd);
	dial->running++;
	return true;
}

static void advance(struct dial *dial)
{
	gateway_unwatch(dial->gateway, &dial->timer);
	while (dial->started < dial->count && dial->running < MAX_AT_ONCE &&
	       !start_attempt(dial, &dial->attempts[dial->started++]))
		continue;
	if (dial->running == 0)
		finish(dial, -1, CAUSE_UNREACHABLE, dial->reach.rule, strerrordesc_np(dial->error));
	else if (dial->started < dial->count && dial->running < MAX_AT_ONCE)
		dial->timer = gateway_watch(dial->gateway, -1, 0, HEAD_START_MS, on_timer, dial);
}

/* The resolver puts one family first. The other's best address gets the second turn. */
static void interleave(struct dial *dial)
{
	for (size_t i = 1; i < dial->count; i++) {
		struct address other = dial->attempts[i].address;

		if (address_is_v4(&other) == address_is_v4(&dial->attempts[0].address))
			continue;
		dial->attempts[i].address = dial->attempts[1].address;
		dial->attempts[1].address = other;
		return;
	}
}

static void on_answer(void *context, const struct lookup_answer *answer)
{
	struct dial *dial = context;
	const struct rule *denial = NULL;
	char text[INET6_ADDRSTRLEN] = "";

	for (size_t i = 0; i < answer->count; i++) {
		const struct address *address = &answer->found[i].address;
		bool is_public = address_classify(address) == ADDRESS_PUBLIC &&
				 !answer->found[i].is_own;

		address_format(address, text);
		denial = reach_address_denial(dial->gateway->policy, text, dial->port);
		if (!denial && (is_public || dial->reach.private))
			dial->attempts[dial->count++] = (struct attempt){ dial, *address, -1,
									  NULL };
	}
	interleave(dial);
	if (dial->count)
		advance(dial);
	else if (answer->count == 0)
		finish(dial, -1, CAUSE_UNRESOLVED, dial->reach.rule, answer->failure);
	else if (denial)
		finish(dial, -1, CAUSE_DENIED, denial, "");
	else
		finish(dial, -1, CAUSE_PRIVATE, dial->reach.rule, text);
}

void dial_start(struct gateway *gateway, const char *host, uint16_t port, struct reach reach,
		dial_done *done, void *context)
{
	struct dial *dial = must_have(malloc(sizeof(*dial)));

	*dial = (struct dial){ .gateway = gateway,
			       .host = host,
			       .port = port,
			       .reach = reach,
			       .done = done,
			       .context = context,
			       .waiter = { on_answer, dial, NULL } };
	if (!lookup_start(gateway, host, &dial->waiter))
		finish(dial, -1, CAUSE_TOO_MANY, NULL, "");
}
