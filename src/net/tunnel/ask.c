/*
 * Holds the connections that the user is being asked about. Nothing is read from them, and their
 * hosts are not looked up. A "yes" arrives as an ordinary grant, and each connection is then judged
 * like a new one, so it meets every check that a rule's host would.
 */
#include "net/tunnel/ask.h"

#include "base/message.h"
#include "base/text.h"
#include "net/connection.h"
#include "net/protocol.h"
#include "policy/late.h"
#include "policy/reach.h"

/* For each question, so that the connections to one host leave room for those to another. */
enum { MAX_HELD = 256 };

/* The monitor keeps the time. This limit is for when it is stopped, or busy. */
enum { PATIENCE_MS = (QUESTION_SECONDS + 1) * 1000 };

struct open_question {
	LIST_ENTRY(open_question) link;
	struct gateway *gateway;
	struct endpoint_message about;
	struct event *timer;
	size_t held_count;
	struct held_socket {
		int fd;
		uint16_t port;
	} held[MAX_HELD];
};

static struct open_question *find(struct gateway *gateway, const char *host)
{
	struct open_question *question;

	LIST_FOREACH(question, &gateway->asking.questions, link)
		if (!host || text_equal(question->about.host, host))
			break;
	return question;
}

bool ask_covers(struct gateway *gateway, const char *host, uint16_t port)
{
	char grant[ENDPOINT_SIZE];

	return (find(gateway, host) ||
		(gateway->asking.is_welcome && gateway->asking.count < GATEWAY_MAX_QUESTIONS &&
		 !table_get(&gateway->asking.refused, host))) &&
	       !gateway_quiet_rule(gateway, host, port) &&
	       late_question(gateway->policy, host, port, grant);
}

bool ask_covers_name(struct gateway *gateway, const char *host)
{
	return ask_covers(gateway, host, 443) || ask_covers(gateway, host, 80);
}

static struct endpoint_message tell_monitor(struct gateway *gateway, const char *host,
					    uint16_t port)
{
	struct endpoint_message message = { .port = port };

	text_copy(message.host, sizeof(message.host), host);
	if (message_send(gateway->request->channel_fd, GATEWAY_QUESTION, &message, sizeof(message),
			 -1) < 0)
		_exit(EXIT_AGENTBOX);
	return message;
}

void ask_note_lookup(struct gateway *gateway, const char *host)
{
	tell_monitor(gateway, host, 0);
}

static void end_question(struct open_question *question)
{
	struct gateway *gateway = question->gateway;

	LIST_REMOVE(question, link);
	gateway->asking.count--;
	gateway->asking.held_count -= question->held_count;
	gateway_unwatch(gateway, &question->timer);
	for (size_t i = 0; i < question->held_count; i++) {
		accept_admit(gateway, &question->held[i].fd, question->about.host,
			     question->held[i].port);
		connection_reset_socket(&question->held[i].fd);
	}
	free(question);
}

void ask_refuse(struct gateway *gateway, const char *host)
{
	for (struct open_question *question; (question = find(gateway, host));) {
		table_put(&gateway->arena, &gateway->asking.refused, question->about.host, gateway);
		/* Its client may be gone before it sends its first packet again. */
		if (!question->held_count)
			gateway_report(gateway,
				       decision_make(CAUSE_UNLISTED, NULL, question->about.host,
						     question->about.port, ""));
		end_question(question);
	}
}

static void on_timeout(int fd, short what, void *context)
{
	struct open_question *question = context;
	const struct endpoint_message about = question->about;

	(void)fd;
	(void)what;
	ask_refuse(question->gateway, about.host);
}

static struct open_question *open_question(struct gateway *gateway, const char *host, uint16_t port)
{
	struct open_question *question = must_have(calloc(1, sizeof(*question)));

	question->gateway = gateway;
	question->about = tell_monitor(gateway, host, port);
	question->timer =
		must_have(gateway_watch(gateway, -1, 0, PATIENCE_MS, on_timeout, question));
	LIST_INSERT_HEAD(&gateway->asking.questions, question, link);
	gateway->asking.count++;
	return question;
}

bool ask_hold(struct gateway *gateway, int *client_fd, const char *host, uint16_t port)
{
	if (!ask_covers(gateway, host, port))
		return false;

	struct open_question *question = find(gateway, host);

	if (!question)
		question = open_question(gateway, host, port);
	if (*client_fd < 0)
		return true;
	if (question->held_count == MAX_HELD ||
	    gateway->asking.held_count >= gateway->connection_limit / 2)
		return false;
	question->held[question->held_count++] = (struct held_socket){ take_fd(client_fd), port };
	gateway->asking.held_count++;
	return true;
}

void ask_review(struct gateway *gateway)
{
	struct open_question *next = LIST_FIRST(&gateway->asking.questions);

	for (struct open_question *question; (question = next);) {
		next = LIST_NEXT(question, link);
		if (reach_endpoint(gateway->policy, question->about.host, question->about.port)
			    .rule)
			end_question(question);
	}
}
