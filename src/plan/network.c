/* Plans the ports that the gateway listens on, and chooses the upstream proxy. */
#include "base/text.h"
#include "plan/steps.h"
#include "policy/secrets.h"
#include "policy/terms.h"

int plan_add_ports(struct arena *arena, struct plan *plan, const struct rule *rule,
		   struct error *err)
{
	uint8_t listed[(UINT16_MAX + 1) / 8] = { 0 };

	ARRAY_EACH(port, &plan->ports)
		listed[*port / 8] |= (uint8_t)(1U << *port % 8);
	plan->wants_ipv6 |= strchr(rule->host.name, ':') != NULL;
	for (size_t i = 0; i < rule->host.port_count; i++) {
		const struct port_range *range = &rule->host.ports[i];

		for (unsigned int port = range->first; port <= range->last; port++) {
			if (listed[port / 8] & 1U << port % 8)
				continue;
			if (plan->ports.count == PLAN_MAX_PORTS)
				return fail_at(
					err, &rule->origin,
					"with \"%s\" the policy allows more than %d different "
					"ports; narrow the ranges",
					rule->text, PLAN_MAX_PORTS);
			listed[port / 8] |= (uint8_t)(1U << port % 8);
			*ARRAY_ADD(arena, &plan->ports) = (uint16_t)port;
		}
	}
	return 0;
}

static bool is_inspected(const struct policy *policy, const char *host, uint16_t port)
{
	struct terms terms = terms_for(policy, host, port);

	ARRAY_EACH(secret, &policy->secrets)
		if (secret_goes_to(secret, host, port))
			return true;
	return terms_bind(&terms);
}

/* Any host of the user's own choosing could serve a model. Those of the shipped presets are known.
 */
static void name_uncounted_hosts(struct arena *arena, struct plan *plan)
{
	const struct policy *policy = plan->policy;
	struct strings unread = { 0 };
	struct strings unknown = { 0 };

	ARRAY_EACH(rule, &policy->allow) {
		const char *host = host_pattern_typical(arena, &rule->host);

		if (rule->host.port_count && !rule->origin.shipped && !host_serves_models(host) &&
		    rule_in_force(&policy->allow, rule))
			strings_add(arena,
				    is_inspected(policy, host, rule->host.ports[0].first) ?
					    &unknown :
					    &unread,
				    rule->text);
	}
	ARRAY_EACH(rule, &policy->localhost)
		if (rule_in_force(&policy->localhost, rule))
			strings_printf(arena, &unread, "localhost:%s", rule->text);
	if (unread.count)
		strings_printf(
			arena, &plan->alerts,
			"limits.tokens cannot count what is used at %s; if a model is there, "
			"give its "
			"host a secret or request rules",
			strings_join(arena, &unread, ", "));
	if (unknown.count)
		strings_printf(
			arena, &plan->alerts,
			"limits.tokens cannot count what is used at %s, except through an API like "
			"Anthropic's, OpenAI's or Google's",
			strings_join(arena, &unknown, ", "));
}

/* A bad proxy is no error for a box without a network, until a host is granted to it. */
int plan_add_network(struct arena *arena, struct plan *plan, struct error *err)
{
	const struct rule web = { .text = "ask",
				  .origin = plan->policy->ask.origin,
				  .host = { HOST_ANY, "", { { 80, 80 }, { 443, 443 } }, 2 } };

	ARRAY_EACH(rule, &plan->policy->allow)
		if (!rule->negated && plan_add_ports(arena, plan, rule, err) < 0)
			return -1;
	if (plan->policy->tokens.text)
		name_uncounted_hosts(arena, plan);
	if (plan->policy->ask.number && plan_add_ports(arena, plan, &web, err) < 0)
		return -1;
	plan->takes_callers = plan->ports.count || plan->policy->publish.count;
	if (proxy_choose(arena, plan->policy, &plan->proxy, err) < 0 && plan->ports.count)
		return -1;
	return 0;
}
