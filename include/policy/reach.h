/* Which hosts a policy lets a box reach. Hosts are canonical. */
#pragma once

#include "policy/policy.h"

enum reach_verdict {
	REACH_ALLOWED,
	REACH_UNLISTED, /* `rule` is the "!" entry that took it out, if one did */
	REACH_DENIED,	/* by `deny` or `never` */
};

struct reach {
	enum reach_verdict verdict;
	const struct rule *rule;
	bool private; /* may it lead to an address that is not public? */
};

struct reach reach_endpoint(const struct policy *policy, const char *host, uint16_t port);

/* The entry by which a list of hosts covers this one, or NULL. */
const struct rule *reach_listed_by(const struct rules *rules, const char *host, uint16_t port);

/* Is the host allowed on any port at all? */
struct reach reach_name(const struct policy *policy, const char *host);

/* The `deny` or `never` rule for this very address, which binds names that lead to it too. */
const struct rule *reach_address_denial(const struct policy *policy, const char *address,
					uint16_t port);

/* Fails, naming both rules, if `allow` lets through anything that `never.reach` lists. */
int reach_check_never(struct arena *arena, const struct policy *policy, struct error *err);
