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
	struct box_fact *left_out;
};

/*
 * A name that is cut could be another's, so it is left out. Returns the fact for the caller to
 * complete, even then.
 */
static struct box_fact *add(struct gathering *to, enum fact_kind kind, enum grant_kind grant_kind,
			    const char *name)
{
	struct box_fact *fact = &to->state->facts[to->state->count];

	if (to->counts[kind] == FACTS_OF_A_KIND || strlen(name) >= sizeof(fact->name)) {
		to->state->unlisted[kind]++;
		return to->left_out;
	}
	to->counts[kind]++;
	to->state->count++;
	fact->kind = kind;
	fact->grant_kind = grant_kind;
	text_copy(fact->name, sizeof(fact->name), name);
	return fact;
}

static void add_questions(struct gathering *to)
{
	const struct questions *questions = &to->grants->traffic->questions;

	for (size_t i = 0; i < questions->count; i++) {
		struct box_fact *fact = add(to, FACT_QUESTION, GRANT_HOST,
					    questions->waiting[i].grant);

		fact->port = questions->waiting[i].port;
		fact->number = questions->waiting[i].id;
		fact->until_ms = questions->waiting[i].until_ms;
	}
}

/* A grant is offered only for a single valid host, since the box has chosen the name. */
static void add_refusal(struct gathering *to, const struct refusal *refusal)
{
	const struct decision *decision = &refusal->decision;
	enum grant_kind cure = GRANT_KINDS;
	char endpoint[ENDPOINT_SIZE];
	char host[HOST_SIZE];
	bool is_valid = host_canonical(decision->host, host);

	if (summary_is_cured(to->policy, decision))
		return;
	if (is_valid && (decision->cause == CAUSE_UNLISTED || decision->cause == CAUSE_REVOKED))
		cure = GRANT_HOST;
	host_endpoint(is_valid ? host : decision->host, refusal_port(decision), endpoint);

	struct box_fact *fact = add(to, FACT_REFUSAL, cure, endpoint);

	fact->cause = decision->cause;
	fact->number = refusal->count;
	text_format(fact->detail, sizeof(fact->detail), "%s: %s",
		    decision_subject(to->arena, decision),
		    decision_explain(to->arena, to->policy, decision));
}

static void add_hidden(struct gathering *to)
{
	struct table tried = { 0 };

	ARRAY_EACH(path, &to->grants->views->news.paths[NEWS_HIDDEN_READ]) {
		if (!table_get(&tried, *path))
			add(to, FACT_HIDDEN, GRANT_READ, *path)->number = 1;
		table_put(to->arena, &tried, *path, to);
	}
	ARRAY_EACH(each, &to->grants->plan->survey.findings) {
		const struct finding *found = *each;

		if (found->list == GUARD_HIDE && found->covers && !table_get(&tried, found->path) &&
		    path_within(found->path, to->policy->context.project))
			add(to, FACT_HIDDEN, GRANT_READ, found->path);
	}
}

static void add_path(struct gathering *to, enum access access, const char *path)
{
	enum grant_kind kind = access == ACCESS_READ ? GRANT_READ : GRANT_WRITE;

	add(to, FACT_GRANT, kind, path);
}

static void add_grants(struct gathering *to)
{
	const struct rules *hosts = &to->policy->late_hosts;

	ARRAY_EACH(rule, hosts)
		if (!rule->has_lapsed && rule_in_force(hosts, rule))
			add(to, FACT_GRANT, GRANT_HOST, rule->text);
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
	ARRAY_EACH(rule, rules) {
		if (rule->has_lapsed || !rule_in_force(rules, rule))
			continue;

		struct box_fact *fact = add(to, kind, grant_kind, rule->text);

		fact->port = rule->box_port;
		fact->number = rule->host_port;
	}
}

int box_state_write(const struct watchers *watchers)
{
	AUTO_ARENA struct arena arena = { 0 };
	AUTO_CLOSE int fd = memfd_create("state", MFD_CLOEXEC);
	const struct grants *grants = watchers->grants;
	const struct refusals *refusals = &grants->traffic->refusals;
	struct box_state *state = arena_alloc(&arena, sizeof(*state));
	struct gathering to = { &arena, grants, grants->traffic->policy,
				state,	{ 0 },	arena_alloc(&arena, sizeof(struct box_fact)) };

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
