/* Hosts and ports that a running box gains or loses. The monitor and the gateway apply each. */
#pragma once

#include "policy/policy.h"

#define LATE_MAX_HOST_CHANGES 1024

enum late_list { LATE_HOSTS, LATE_PUBLISH, LATE_LOCALHOST };

struct host_change {
	enum { HOST_GRANTED, HOST_REVOKED, HOST_LAPSED } what;
	uint32_t index; /* of the entry of `late_hosts` that lapses */
	char text[ENDPOINT_SIZE + 32];
	enum late_list list;
};

struct rules *late_rules(struct policy *policy, enum late_list list);

/*
 * The entry that a change would add. Fails if the policy forbids it. Returns 1, with words for that
 * in `err`, if the box has that port already.
 */
int late_host_rule(struct arena *arena, const struct policy *policy,
		   const struct host_change *change, struct rule *out, struct error *err);

int late_host_apply(struct arena *arena, struct policy *policy, const struct host_change *change,
		    struct error *err);

/* May the user be asked about this connection? `grant` then gets what a "yes" would allow. */
bool late_question(const struct policy *policy, const char *host, uint16_t port,
		   char grant[ENDPOINT_SIZE]);
