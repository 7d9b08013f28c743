/*
 * Narrows the network once a sensitive file has been opened. Runs in the gateway.
 *
 * inotify queues its event before open() returns. Bytes that were read from the box before the
 * queue was seen to be empty were therefore sent before any such open, and cannot hold the file.
 */
#include <limits.h>
#include <sys/inotify.h>

#include "net/connection.h"
#include "policy/reach.h"

/* Why an event counts as an open, or NULL. A listing does not; a new, unwatched entry does. */
static const char *cause_of(const struct inotify_event *event)
{
	if (event->mask & IN_Q_OVERFLOW)
		return "more happened there than could be followed";
	if (event->mask & (IN_CREATE | IN_MOVED_TO))
		return "something was added there";
	if (event->mask & IN_OPEN && !(event->mask & IN_ISDIR))
		return "a file there was opened";
	if (event->mask & (IN_ATTRIB | IN_MOVE_SELF))
		return "it was changed or replaced";
	return NULL;
}

static const char *read_events(int fd)
{
	_Alignas(struct inotify_event) char
		events[16 * (sizeof(struct inotify_event) + NAME_MAX + 1)];
	ssize_t length;

	while ((length = read(fd, events, sizeof(events))) > 0) {
		for (const char *at = events; at < events + length;) {
			const struct inotify_event *event = (const void *)at;

			if (cause_of(event))
				return cause_of(event);
			at += sizeof(*event) + event->len;
		}
	}
	return length < 0 && errno == EAGAIN ? NULL : "it could no longer be watched";
}

bool sensitive_serve(struct gateway *gateway, struct served_socket *served)
{
	const char *cause = served->event ? read_events(served->socket.fd) : NULL;
	struct connection *connection;

	if (!cause)
		return false;
	gateway_unwatch(gateway, &served->event);

	struct decision decision = decision_make(CAUSE_ALLOWED, served->socket.rule, "", 0, cause);

	decision.subject = SUBJECT_SENSITIVE;
	gateway_report(gateway, decision);
	LIST_FOREACH(connection, &gateway->connections, link)
		if (*connection->event)
			gateway->lib.event_active(*connection->event, EV_READ, 0);
	return false;
}

static bool stays_allowed(const struct rule *rule, const char *host, uint16_t port)
{
	if (!rule->then_allow)
		return false;
	if (port)
		return reach_listed_by(rule->then_allow, host, port) != NULL;
	ARRAY_EACH(entry, rule->then_allow)
		if (reach_listed_by(rule->then_allow, host, entry->host.ports[0].first))
			return true;
	return false;
}

bool sensitive_refuses(struct gateway *gateway, const char *host, uint16_t port)
{
	for (size_t i = 0; i < gateway->sensitive_count; i++) {
		struct served_socket *served = gateway->sensitive[i];
		const struct rule *rule = served->socket.rule;

		if (stays_allowed(rule, host, port))
			continue;
		sensitive_serve(gateway, served);
		if (served->event)
			continue;
		gateway_decide(gateway, CAUSE_SENSITIVE, rule, host, port, rule->text);
		return true;
	}
	return false;
}
