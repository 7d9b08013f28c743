/* What the gateway decided about a name or a connection, and how to say it. */
#include "gateway/decision.h"

#include "base/cleanup.h"
#include "base/text.h"

/* The detail goes between the two. */
static const char *const reasons[CAUSE_COUNT][2] = {
	[CAUSE_ALLOWED] = { NULL, NULL },
	[CAUSE_UNRESOLVED] = { "the name does not resolve: ", "" },
	[CAUSE_UNREACHABLE] = { "cannot connect: ", "" },
	[CAUSE_UNLISTED] = { "no rule allows it", "" },
	[CAUSE_DENIED] = { "a rule denies it", "" },
	[CAUSE_PRIVATE] = { "it leads to ", ", a private address or this machine's own" },
	[CAUSE_OTHER_NAME] = { "the client asked it for another host, ", "" },
	[CAUSE_UNREADABLE] = { "the client sent ", "" },
	[CAUSE_TOO_MANY] = { "too many connections or lookups are open", "" },
};

struct decision decision_make(enum cause cause, const struct rule *rule, const char *host,
			      uint16_t port, const char *detail)
{
	struct decision decision = { cause, rule ? (uint32_t)rule->order : NO_RULE, port, "", "" };

	text_copy(decision.host, sizeof(decision.host), host);
	text_copy(decision.detail, sizeof(decision.detail), detail);
	return decision;
}

bool decision_sanitize(struct decision *decision)
{
	decision->host[sizeof(decision->host) - 1] = '\0';
	decision->detail[sizeof(decision->detail) - 1] = '\0';
	return decision->cause < CAUSE_COUNT && decision->port <= UINT16_MAX;
}

const struct rule *decision_rule(const struct policy *policy, const struct decision *decision)
{
	const struct rules *lists[] = { &policy->allow, &policy->deny, &policy->never_reach };

	for (size_t i = 0; i < COUNT_OF(lists); i++)
		ARRAY_EACH(rule, lists[i])
			if (rule->order == decision->rule_order)
				return rule;
	return NULL;
}

void decision_reason(const struct decision *decision, char out[DECISION_TEXT_SIZE])
{
	const char *const *reason = reasons[decision->cause];

	out[0] = '\0';
	if (reason[0])
		text_format(out, DECISION_TEXT_SIZE, "%s%s%s", reason[0], decision->detail,
			    reason[1]);
}
