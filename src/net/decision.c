/* What the gateway decided about a name or a connection, and how to say it. */
#include "net/decision.h"

#include "base/text.h"

/* A decision's `detail` goes between the two strings of its cause. */
static const char *const reasons[CAUSE_COUNT][2] = {
	[CAUSE_ALLOWED] = { NULL, NULL },
	[CAUSE_UNRESOLVED] = { "the name does not resolve: ", "" },
	[CAUSE_UNREACHABLE] = { "cannot connect: ", "" },
	[CAUSE_NO_ANSWER] = { "", "" },
	[CAUSE_REVOKED] = { "it is no longer granted", "" },
	[CAUSE_RULED] = { "", "" },
	[CAUSE_BUDGET] = { "all ", " requests that max_requests allows are used up" },
	[CAUSE_CREDENTIAL] = { "", " holds a credential that is not this run's; to allow that, "
				   "give the host \"other_credentials\": true" },
	[CAUSE_SENSITIVE] = { "a file under the sensitive path ", " has been opened" },
	[CAUSE_CERTIFICATE] = { "the server's certificate is not to be trusted: ", "" },
	[CAUSE_PROXY] = { "the proxy did not connect: ", "" },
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
	struct decision decision = { .cause = cause,
				     .rule_order = rule ? (uint32_t)rule->order : NO_RULE,
				     .port = port };

	text_copy(decision.host, sizeof(decision.host), host);
	text_copy(decision.detail, sizeof(decision.detail), detail);
	return decision;
}

bool decision_sanitize(struct decision *decision)
{
	decision->host[sizeof(decision->host) - 1] = '\0';
	decision->detail[sizeof(decision->detail) - 1] = '\0';
	decision->method[sizeof(decision->method) - 1] = '\0';
	decision->path[sizeof(decision->path) - 1] = '\0';
	decision->ref[sizeof(decision->ref) - 1] = '\0';
	return decision->cause < CAUSE_COUNT && decision->subject < SUBJECT_COUNT &&
	       decision->port <= UINT16_MAX;
}

void decision_reason(const struct decision *decision, char out[DECISION_TEXT_SIZE])
{
	const char *const *reason = reasons[decision->cause];

	out[0] = '\0';
	if (reason[0])
		text_format(out, DECISION_TEXT_SIZE, "%s%s%s", reason[0], decision->detail,
			    reason[1]);
}

const char *decision_subject(struct arena *arena, const struct decision *decision)
{
	char endpoint[ENDPOINT_SIZE];

	host_endpoint(decision->host, (uint16_t)decision->port, endpoint);
	if (decision->subject == SUBJECT_PUSH)
		return arena_printf(arena, "a push of %s to %s", decision->ref, endpoint);
	if (decision->subject == SUBJECT_REQUEST)
		return arena_printf(arena, "%s %s%s", decision->method, endpoint, decision->path);
	return arena_text(arena, endpoint);
}

const char *decision_explain(struct arena *arena, const struct policy *policy,
			     const struct decision *decision)
{
	const struct rule *rule = policy_network_rule(policy, decision->rule_order);
	char reason[DECISION_TEXT_SIZE];

	decision_reason(decision, reason);
	return text_shown(arena, rule && decision_refuses(decision) ?
					 arena_printf(arena, "%s; see the rule %s", reason,
						      rule_describe(arena, rule)) :
					 reason);
}
