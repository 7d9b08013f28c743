/* The gateway's list of open connections, for counting them and cutting those that lose access. */
#include "net/connection.h"

#include <linux/sockios.h>
#include <malloc.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "base/text.h"
#include "policy/reach.h"

enum { TRIM_DELAY_MS = 500 };

void connection_open(struct gateway *gateway, struct connection *connection, const char *host,
		     uint16_t port, struct event **event)
{
	*connection = (struct connection){ .host = host, .port = port, .event = event };
	LIST_INSERT_HEAD(&gateway->connections, connection, link);
	gateway->connection_count++;
	gateway->unsent_count++;
}

void connection_note_all_sent(struct gateway *gateway, struct connection *connection)
{
	gateway->unsent_count -= !connection->is_all_sent;
	connection->is_all_sent = true;
}

/* free() gives back only the top of the heap, which one lasting allocation can pin. */
static void trim_heap(int fd, short what, void *context)
{
	struct gateway *gateway = context;

	(void)fd;
	(void)what;
	gateway_unwatch(gateway, &gateway->trim_timer);
	malloc_trim(0);
}

void connection_close(struct gateway *gateway, struct connection *connection)
{
	connection_note_all_sent(gateway, connection);
	LIST_REMOVE(connection, link);
	gateway->connection_count--;
	if (!gateway->trim_timer)
		gateway->trim_timer = gateway_watch(gateway, -1, 0, TRIM_DELAY_MS, trim_heap,
						    gateway);
}

bool connection_is_cut(struct gateway *gateway, struct connection *connection)
{
	if (!connection->is_cut)
		connection->is_cut = sensitive_refuses(gateway, connection->host, connection->port);
	return connection->is_cut;
}

void connections_cut_unreachable(struct gateway *gateway)
{
	struct connection *connection;

	LIST_FOREACH(connection, &gateway->connections, link) {
		struct reach reach = reach_endpoint(gateway->policy, connection->host,
						    connection->port);

		if (connection->is_cut || reach.verdict == REACH_ALLOWED ||
		    text_equal(connection->host, "localhost"))
			continue;
		connection->is_cut = true;
		gateway_decide(gateway, CAUSE_REVOKED, reach.rule, connection->host,
			       connection->port, "");
		if (*connection->event)
			gateway->lib.event_active(*connection->event, EV_READ, 0);
	}
}

void connections_cut_loopback(struct gateway *gateway, uint16_t box_port)
{
	struct connection *connection;

	LIST_FOREACH(connection, &gateway->connections, link) {
		if (connection->port != box_port || !text_equal(connection->host, "localhost"))
			continue;
		connection->is_cut = true;
		if (*connection->event)
			gateway->lib.event_active(*connection->event, EV_READ, 0);
	}
}

void connection_reset_socket(int *fd)
{
	const struct linger at_once = { .l_onoff = 1, .l_linger = 0 };
	int unsent = 0;

	/* A reset would throw away what has not gone out yet, such as a server's last words. */
	if (*fd >= 0 && ioctl(*fd, SIOCOUTQNSD, &unsent) == 0 && unsent == 0)
		(void)setsockopt(*fd, SOL_SOCKET, SO_LINGER, &at_once, sizeof(at_once));
	close_fd(fd);
}
