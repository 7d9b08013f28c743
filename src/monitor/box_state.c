/* Gathers what a panel shows from the monitor's parts. A box's texts are only copied. */
#include "monitor/box_state.h"

#include <sys/mman.h>

#include "base/io.h"
#include "base/path.h"
#include "base/text.h"
#include "monitor/watchers.h"

struct gathering {
	struct arena *arena;
	const struct grants *grants;
	const struct policy *policy;
	struct box_state *state;
	size_t counts[FACT_KINDS];
};

/* A name that is cut could be another's, so it is left out. */
static void add(struct gathering *to, struct box_fact fact, const char *name)
{
	if (to->counts[fact.kind] == FACTS_OF_A_KIND ||
	    !text_copy(fact.name, sizeof(fact.name), name)) {
		to->state->unlisted[fact.kind]++;
		return;
	}
	to->counts[fact.kind]++;
	to->state->facts[to->state->count++] = fact;
}

static void add_questions(struct gathering *to)
{
	const struct questions *questions = &to->grants->traffic->questions;

	for (size_t i = 0; i < questions->count; i++)
		add(to,
		    (struct box_fact){ .kind = FACT_QUESTION,
				       .grant_kind = GRANT_HOST,
				       .port = questions->waiting[i].port,
				       .number = questions->waiting[i].id,
				       .until_ms = questions->waiting[i].until_ms },
		    questions->waiting[i].grant);
}

/* A grant is offered only for a single valid host, since the box has chosen the name. */
static void add_refusal(struct gathering *to, const struct refusal *refusal)
{
	const struct decision *decision = &refusal->decision;
	struct box_fact fact = { .kind = FACT_REFUSAL,
				 .grant_kind = GRANT_KINDS,
				 .cause = decision->cause,
				 .number = refusal->count };
	char endpoint[ENDPOINT_SIZE];
	char host[HOST_SIZE];
	bool is_valid = host_canonical(decision->host, host);

	if (summary_is_cured(to->policy, decision))
		return;
	if (is_valid && (decision->cause == CAUSE_UNLISTED || decision->cause == CAUSE_REVOKED))
		fact.grant_kind = GRANT_HOST;
	host_endpoint(is_valid ? host : decision->host, refusal_port(decision), endpoint);
	text_format(fact.detail, sizeof(fact.detail), "%s: %s",
		    decision_subject(to->arena, decision),
		    decision_explain(to->arena, to->policy, decision));
	add(to, fact, endpoint);
}

static void add_hidden(struct gathering *to)
{
	struct box_fact fact = { .kind = FACT_HIDDEN, .grant_kind = GRANT_READ, .number = 1 };
	struct table tried = { 0 };

	ARRAY_EACH(path, &to->grants->views->news.paths[NEWS_HIDDEN_READ]) {
		if (!table_get(&tried, *path))
			add(to, fact, *path);
		table_put(to->arena, &tried, *path, to);
	}
	fact.number = 0;
	ARRAY_EACH(each, &to->grants->plan->survey.findings) {
		const struct finding *found = *each;

		if (found->list == GUARD_HIDE && found->covers && !table_get(&tried, found->path) &&
		    path_within(found->path, to->policy->context.project))
			add(to, fact, found->path);
	}
}

static void add_path(struct gathering *to, enum access access, const char *path)
{
	enum grant_kind kind = access == ACCESS_READ ? GRANT_READ : GRANT_WRITE;

	add(to, (struct box_fact){ .kind = FACT_GRANT, .grant_kind = kind }, path);
}

static void add_grants(struct gathering *to)
{
	const struct rules *hosts = &to->policy->late_hosts;

	ARRAY_EACH(rule, hosts)
		if (!rule->has_lapsed && rule_in_force(hosts, rule))
			add(to, (struct box_fact){ .kind = FACT_GRANT, .grant_kind = GRANT_HOST },
			    rule->text);
	ARRAY_EACH(late, &to->grants->paths)
		if (!late->has_lapsed && !late->rule.negated)
			add_path(to, late->access, late->rule.path);
	ARRAY_EACH(lift, &to->grants->lifts)
		if (!lift->has_lapsed)
			add_path(to, lift->access, lift->real);
}

static void add_ports(struct gathering *to, const struct rules *rules, enum fact_kind kind,
		      enum grant_kind grant_kind)
{
	ARRAY_EACH(rule, rules)
		if (!rule->has_lapsed && rule_in_force(rules, rule))
			add(to,
			    (struct box_fact){ .kind = kind,
					       .grant_kind = grant_kind,
					       .port = rule->box_port,
					       .number = rule->host_port },
			    rule->text);
}

int box_state_write(const struct watchers *watchers)
{
	AUTO_ARENA struct arena arena = { 0 };
	AUTO_CLOSE int fd = memfd_create("state", MFD_CLOEXEC);
	const struct grants *grants = watchers->grants;
	const struct refusals *refusals = &grants->traffic->refusals;
	struct box_state *state = arena_alloc(&arena, sizeof(*state));
	struct gathering to = { &arena, grants, grants->traffic->policy, state, { 0 } };

	state->started_ms = watchers->started_ms;
	state->deadline_ms = grants->lifetime->deadline_ms;
	state->tokens = (uint64_t)grants->traffic->tokens.total;
	state->are_tokens_estimated = grants->traffic->tokens.estimated > 0;
	state->token_limit = to.policy->tokens.text ? (uint64_t)to.policy->tokens.number : 0;
	state->unlisted[FACT_REFUSAL] = refusals->dropped;
	text_copy(state->title, sizeof(state->title),
		  watchers->box_name ? watchers->box_name : path_name(grants->plan->command[0]));
	text_copy(state->project, sizeof(state->project), grants->plan->caller->project);
	add_questions(&to);
	for (size_t i = refusals->count; i-- > 0;)
		add_refusal(&to, &refusals->items[i]);
	add_hidden(&to);
	add_grants(&to);
	add_ports(&to, &to.policy->publish, FACT_PUBLISHED, GRANT_PUBLISH);
	add_ports(&to, &to.policy->localhost, FACT_LOCALHOST, GRANT_LOCALHOST);

	size_t size = offsetof(struct box_state, facts) + state->count * sizeof(struct box_fact);

	return fd < 0 || io_write_all(fd, state, size) < 0 ? -1 : take_fd(&fd);
}
