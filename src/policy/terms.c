/*
 * Works out a host's terms, and judges by them, for the gateway and for `why`. The lists of all the
 * rules that name a host add up, in order, and the last entry that matches decides. A name is
 * matched in both its strict and its loose reading (policy/url.h), and both must be allowed.
 */
#include "policy/terms.h"

#include "base/pattern.h"
#include "base/text.h"
#include "policy/reach.h"

enum { SSH_PORT = 22 };

const char *const model_hosts[] = { "api.anthropic.com",
				    "api.openai.com",
				    "chatgpt.com",
				    "*.openai.azure.com",
				    "generativelanguage.googleapis.com",
				    "cloudcode-pa.googleapis.com",
				    "aiplatform.googleapis.com",
				    "*.githubcopilot.com",
				    "opencode.ai",
				    "openrouter.ai",
				    NULL };

bool host_serves_models(const char *host)
{
	for (const char *const *name = model_hosts; *name; name++)
		if (**name == '*' ? text_ends_with(host, *name + 1) : text_equal(host, *name))
			return true;
	return false;
}

static bool restricts(const struct rule *rule)
{
	return rule->requests || rule->mutations || rule->push;
}

/* The later max_requests wins, but the managed file's never raises an earlier one. */
static const struct rule *later_budget(const struct rule *earlier, const struct rule *rule)
{
	if (!rule->max_requests ||
	    (earlier && rule->origin.managed && earlier->max_requests < rule->max_requests))
		return earlier;
	return rule;
}

struct terms terms_for(const struct policy *policy, const char *host, uint16_t port)
{
	struct terms terms = { .policy = policy, .host = host };

	ARRAY_EACH(rule, &policy->allow) {
		if (!host_pattern_names(&rule->host, host))
			continue;
		if (rule->negated && host_pattern_has_port(&rule->host, port))
			terms = (struct terms){ policy, host,
						.first = (size_t)(rule - policy->allow.items) };
		if (restricts(rule))
			terms.restriction = rule;
		terms.budget = later_budget(terms.budget, rule);
		terms.has_mutations |= rule->mutations != NULL;
		terms.has_push |= rule->push != NULL;
		terms.has_own_branches |= rule->own_branches;
		terms.allows_other_credentials |= rule->other_credentials;
	}
	terms.counts_tokens = policy->tokens.text && host_serves_models(host);
	return terms;
}

/* The next rule after `rule` that counts, or with NULL the first. */
static const struct rule *next_rule(const struct terms *terms, const struct rule *rule)
{
	const struct rules *allow = &terms->policy->allow;

	for (size_t i = rule ? (size_t)(rule - allow->items) + 1 : terms->first; i < allow->count;
	     i++)
		if (host_pattern_names(&allow->items[i].host, terms->host))
			return &allow->items[i];
	return NULL;
}

/* The last entry to match each reading. */
struct hits {
	const struct rule *strict, *loose;
};

static void scan(const struct rules *entries, const char *method, struct readings asked,
		 struct hits *hits)
{
	if (!entries)
		return;
	ARRAY_EACH(entry, entries) {
		bool any_method = !entry->method;

		if ((any_method || text_equal(entry->method, method)) &&
		    pattern_match(entry->readings.strict, asked.strict))
			hits->strict = entry;
		if ((any_method || strcasecmp(entry->method, method) == 0) &&
		    pattern_match(entry->readings.loose, asked.loose))
			hits->loose = entry;
	}
}

static struct ruling conclude(const struct terms *terms, struct hits hits)
{
	if (hits.strict && hits.strict->negated)
		return (struct ruling){ false, hits.strict };
	if (hits.loose && hits.loose->negated)
		return (struct ruling){ false, hits.loose };
	if (hits.strict && hits.loose)
		return (struct ruling){ true, hits.strict };
	return (struct ruling){ false, terms->restriction };
}

struct ruling terms_request(const struct terms *terms, const char *method, struct readings path)
{
	struct hits hits = { 0 };

	for (const struct rule *rule = NULL; (rule = next_rule(terms, rule));)
		scan(rule->requests, method, path, &hits);
	return conclude(terms, hits);
}

struct ruling terms_mutation(const struct terms *terms, const char *name)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct readings readings = url_read_name(&arena, name);
	struct hits hits = { 0 };

	for (const struct rule *rule = NULL; (rule = next_rule(terms, rule));)
		scan(rule->mutations, "", readings, &hits);
	return conclude(terms, hits);
}

bool terms_exchange(const struct terms *terms, const char *method, struct readings path)
{
	struct hits hits = { 0 };

	for (const struct rule *rule = NULL; (rule = next_rule(terms, rule));)
		scan(rule->exchanges, method, path, &hits);
	return conclude(terms, hits).allowed;
}

struct rules terms_fields(struct arena *arena, const struct terms *terms, const char *method,
			  struct readings asked)
{
	struct rules found = { 0 };
	bool allows_any = false;

	for (const struct rule *rule = NULL; (rule = next_rule(terms, rule));) {
		const struct rules *entries = method ? rule->requests : rule->mutations;

		for (size_t i = 0; entries && i < entries->count; i++) {
			struct rule *entry = &entries->items[i];
			struct hits hits = { 0 };

			scan(&(struct rules){ entry, 1, 1 }, method ? method : "", asked, &hits);
			if (hits.strict && entry->negated)
				found.count = allows_any = false;
			else if (hits.strict && !entry->fields)
				allows_any = true;
			else if (entry->fields && (hits.strict || hits.loose))
				*ARRAY_ADD(arena, &found) = *entry;
		}
	}
	return allows_any ? (struct rules){ 0 } : found;
}

static bool covers_repo(const struct terms *terms, const struct rule *rule, struct readings repo)
{
	struct hits hits = { 0 };
	bool names_any = false;

	if (!rule->repos)
		return true;
	ARRAY_EACH(entry, rule->repos)
		names_any |= !entry->negated;
	scan(rule->repos, "", repo, &hits);
	/* A list of "!" entries alone only takes away. */
	if (!names_any && rule->repos->count)
		return !hits.strict && !hits.loose;
	return conclude(terms, hits).allowed;
}

/* `repos` narrows the `push` beside it; without one, every `push` for that host. */
struct ruling terms_fetch(const struct terms *terms, struct readings repo)
{
	struct ruling ruling = { false, terms->restriction };

	for (const struct rule *rule = NULL; (rule = next_rule(terms, rule));) {
		bool covered = covers_repo(terms, rule, repo);

		if (!rule->push && !covered)
			return (struct ruling){ false, rule };
		if (rule->push && covered)
			ruling = (struct ruling){ true, rule };
	}
	return ruling;
}

struct ruling terms_push(const struct terms *terms, struct readings repo, struct readings ref)
{
	struct ruling fetch = terms_fetch(terms, repo);
	struct hits hits = { 0 };

	if (!fetch.allowed)
		return fetch;
	for (const struct rule *rule = NULL; (rule = next_rule(terms, rule));)
		if (covers_repo(terms, rule, repo))
			scan(rule->push, "", ref, &hits);
	return conclude(terms, hits);
}

bool terms_name_ref(const struct terms *terms, struct readings repo, const char *ref)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct readings asked = url_read_name(&arena, ref);
	struct hits hits = { 0 };

	for (const struct rule *rule = NULL; (rule = next_rule(terms, rule));)
		for (size_t i = 0; rule->push && i < rule->push->count; i++)
			if ((!rule->own_branches || rule->push->items[i].negated) &&
			    covers_repo(terms, rule, repo))
				scan(&(struct rules){ &rule->push->items[i], 1, 1 }, "", asked,
				     &hits);
	return conclude(terms, hits).allowed;
}

bool terms_are_in(const struct rule *rule)
{
	return restricts(rule) || rule->max_requests;
}

/* The web's own ports speak HTTP, and so does one that a rule with terms names. */
static bool can_be_inspected(const struct terms *terms, uint16_t port)
{
	for (const struct rule *rule = NULL; (rule = next_rule(terms, rule));)
		if (terms_are_in(rule) && host_pattern_has_port(&rule->host, port))
			return port != SSH_PORT;
	return port == 80 || port == 443;
}

static int check_ports(struct arena *arena, const struct policy *policy, const struct rule *opener,
		       const char *host, struct error *err)
{
	for (size_t i = 0; i < opener->host.port_count; i++) {
		const struct port_range *range = &opener->host.ports[i];

		for (unsigned int port = range->first; port <= range->last; port++) {
			struct terms terms = terms_for(policy, host, (uint16_t)port);

			if (!(terms.restriction || terms.budget) ||
			    can_be_inspected(&terms, (uint16_t)port) ||
			    reach_endpoint(policy, host, (uint16_t)port).verdict != REACH_ALLOWED)
				continue;
			return fail_at(err, &opener->origin,
				       "\"%s\" opens port %u, where the request rules of %s cannot "
				       "be held to; remove it, or if that port speaks HTTP, give "
				       "it \"requests\" too",
				       opener->text, port,
				       rule_describe(arena, terms.restriction ? terms.restriction :
										terms.budget));
		}
	}
	return 0;
}

static int check_rule(struct arena *arena, const struct policy *policy, const struct rule *rule,
		      struct error *err)
{
	const char *host = host_pattern_typical(arena, &rule->host);
	struct terms terms = terms_for(policy, host, rule->host.ports[0].first);

	if (rule->repos && !terms.has_push && &policy->allow.items[terms.first] <= rule)
		return fail_at(err, &rule->origin,
			       "\"repos\" narrows \"push\", and %s has none; for fetching alone, "
			       "add \"push\": []",
			       rule->text);
	if (rule->own_branches && !rule->push)
		return fail_at(err, &rule->origin,
			       "\"own_branches\" narrows the \"push\" beside it; add one, like "
			       "[\"refs/heads/**\"]");
	if (!terms_are_in(rule))
		return 0;
	/* Host patterns are nested or disjoint, so a conflict shows on the narrower of two. */
	ARRAY_EACH(opener, &policy->allow) {
		bool is_within = host_pattern_includes(&rule->host, &opener->host);

		if (!opener->negated &&
		    (is_within || host_pattern_includes(&opener->host, &rule->host)) &&
		    check_ports(arena, policy, opener,
				is_within ? host_pattern_typical(arena, &opener->host) : host,
				err) < 0)
			return -1;
	}
	return 0;
}

int terms_check(struct arena *arena, const struct policy *policy, struct error *err)
{
	ARRAY_EACH(rule, &policy->allow)
		if ((terms_are_in(rule) || rule->repos || rule->own_branches) &&
		    check_rule(arena, policy, rule, err) < 0)
			return -1;
	return 0;
}
