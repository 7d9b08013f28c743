/* A host's terms limit its requests: `requests`, `mutations`, `push` and `max_requests`. */
#pragma once

#include "policy/policy.h"

struct terms {
	const struct policy *policy;
	const char *host;
	size_t first;			/* the first entry of `allow` that still counts */
	const struct rule *restriction; /* the last rule with a list; NULL if all is allowed */
	const struct rule *budget;	/* the rule whose max_requests holds, or NULL */
	bool has_mutations, has_push, has_own_branches, allows_other_credentials;
	bool counts_tokens; /* it serves models, and the run has a budget */
};

/* Patterns for the hosts that are known to serve models, up to a NULL. */
extern const char *const model_hosts[];
bool host_serves_models(const char *host);

struct terms terms_for(const struct policy *policy, const char *host, uint16_t port);

/* Does this entry of `allow` set any terms? */
bool terms_are_in(const struct rule *rule);

/* Does the host have terms, so that its requests must be read? */
static inline bool terms_bind(const struct terms *terms)
{
	return terms->restriction || terms->budget || terms->counts_tokens;
}

struct ruling {
	bool allowed;
	const struct rule *rule; /* the entry that decided, or else the restriction */
};

struct ruling terms_request(const struct terms *terms, const char *method, struct readings path);
struct ruling terms_mutation(const struct terms *terms, const char *name);
struct ruling terms_fetch(const struct terms *terms, struct readings repo);
struct ruling terms_push(const struct terms *terms, struct readings repo, struct readings ref);

/* Would this ref be allowed without the entries that `own_branches` narrows? */
bool terms_name_ref(const struct terms *terms, struct readings repo, const char *ref);

/*
 * For an allowed request, or with a NULL method a mutation: the entries whose fields it must fit,
 * any one of them. None if it may have any fields.
 */
struct rules terms_fields(struct arena *arena, const struct terms *terms, const char *method,
			  struct readings asked);

/* Does `exchanges` list this request? */
bool terms_exchange(const struct terms *terms, const char *method, struct readings path);

/* Fails if a rule would open a port where its host's terms could not be held to. */
int terms_check(struct arena *arena, const struct policy *policy, struct error *err);
