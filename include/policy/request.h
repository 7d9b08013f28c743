/* Judges a request by its method and target, and says what else must be looked at. */
#pragma once

#include "policy/terms.h"

enum request_kind {
	REQUEST_PLAIN,
	REQUEST_GIT_REFS, /* lists a repository's refs */
	REQUEST_GIT_FETCH,
	REQUEST_GIT_PUSH, /* its refs are still to be judged */
	REQUEST_GRAPHQL,  /* its mutations are still to be judged */
	REQUEST_JSON,	  /* the fields of its body are still to be judged */
};

struct request_verdict {
	struct ruling ruling;
	const char *reason; /* of a refusal */
	enum request_kind kind;
	const char *target; /* the one to send on */
	const char *query;  /* "" if there is none */
	struct readings repo;
	struct rules field_rules; /* with REQUEST_JSON */
};

/* `target` is a path with its query. */
struct request_verdict request_judge(struct arena *arena, const struct terms *terms,
				     const char *method, const char *target);

/* For a request that asks to be taken as `method`, as some servers let it. */
void request_judge_override(struct arena *arena, const struct terms *terms, const char *method,
			    struct request_verdict *verdict);

/* For one ref of a push. Returns why it is refused, or NULL. */
const char *request_judge_ref(struct arena *arena, const struct terms *terms, struct readings repo,
			      const char *ref, struct ruling *out);
