/* What the parts of the gateway share. It has one thread. */
#pragma once

#include <event2/event.h>

#include "base/library.h"
#include "gateway/decision.h"
#include "gateway/gateway.h"
#include "gateway/names.h"

#define LIBEVENT_FUNCTIONS(F)            \
	F(event_config_new)              \
	F(event_config_require_features) \
	F(event_config_set_flag)         \
	F(event_base_new_with_config)    \
	F(event_base_loop)               \
	F(event_new)                     \
	F(event_add)                     \
	F(event_del)                     \
	F(event_free)

struct libevent {
	LIBEVENT_FUNCTIONS(LIBRARY_POINTER)
};

#define REFUSALS_KEPT 50

struct gateway {
	const struct gateway_request *request;
	const struct policy *policy;
	struct libevent lib;
	struct event_base *base;

	size_t tunnel_count, tunnel_limit;
	size_t unsent_count; /* tunnels whose client may have more to say */
	struct lookup *lookups;
	struct relay_pipe *spare_pipe;
	size_t pipe_count;
	bool finishing;

	struct {
		char name[HOST_SIZE];
		uint16_t type;
	} unpaired_query;
	char *refusals[REFUSALS_KEPT]; /* oldest first */
	struct names names;
};

/* Watches a descriptor, or with -1 only the time; `timeout_ms` may be -1. NULL on failure. */
struct event *gateway_watch(struct gateway *gateway, int fd, short what, int timeout_ms,
			    event_callback_fn callback, void *context);
void gateway_unwatch(struct gateway *gateway, struct event **event);

/* Tells the supervisor, and of a refusal the box too, before the client can see the outcome. */
void gateway_report(struct gateway *gateway, struct decision decision);

/* Each handles one thing that waits on its socket, and returns false if there was none. */
bool stub_answer(struct gateway *gateway, int socket_fd);
bool door_accept(struct gateway *gateway, int listener_fd);
bool door_note_knock(struct gateway *gateway, int socket_fd);
