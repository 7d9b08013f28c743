/*
 * Carries out `grant` and `revoke`, logs them, rewrites the box's README, and expires timed grants.
 * A change of hosts returns only once the gateway has applied it. Paths are in grant_path.c.
 */
#include "monitor/grants.h"
#include "base/clock.h"
#include "base/io.h"
#include "base/text.h"
#include "box/network.h"
#include "monitor/handover.h"
#include "plan/steps.h"
#include "policy/reach.h"

static const char *const kind_names[] = { "read", "write", "allow", "publish", "localhost" };

static enum access access_of(enum grant_kind kind)
{
	return kind == GRANT_WRITE ? ACCESS_WRITE : ACCESS_READ;
}

static void record(struct grants *grants, const char *action, enum grant_kind kind,
		   const char *text, int64_t duration_ms, const char *failure)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct strings readme = { 0 };

	event_record(grants->lifetime->log,
		     &(struct event){ EVENT_GRANT, event_verdict_of(!failure), .action = action,
				      .rule = kind_names[kind],
				      .host = kind == GRANT_HOST ? text : NULL,
				      .path = kind == GRANT_HOST ? NULL : text,
				      .duration_ms = duration_ms, .reason = failure });
	strings_add(&arena, &readme, plan_readme(&arena, grants->plan));
	/* The README only informs, so a failure is ignored. */
	(void)io_rewrite_lines(grants->readme_fd, &readme);
}

/* `added` has only the ports that are new. */
static int open_ports(struct grants *grants, const struct plan *added, struct error *err)
{
	const struct handover handover = { .places[BOX_GATEWAY_NAMESPACE] =
						   &grants->box->gateway_fd,
					   .traffic = grants->traffic,
					   .loop = grants->lifetime->loop };
	struct worker net_setup;

	if (network_start_setup(added, grants->box, &net_setup, err) < 0)
		return -1;

	int result = handover_receive(&handover, net_setup.channel_fd, err);

	worker_end(&net_setup);
	return traffic_hand_over(grants->traffic, err) < 0 ? -1 : result;
}

static int make_reachable(struct grants *grants, const struct rule *rule, struct error *err)
{
	struct plan *plan = grants->plan;
	struct plan added = *plan;
	struct proxy unused;

	if (proxy_choose(grants->arena, plan->policy, &unused, err) < 0 ||
	    plan_add_ports(grants->arena, &added, rule, err) < 0)
		return -1;
	if (plan->ports.count && added.wants_ipv6 != plan->wants_ipv6)
		return fail(err,
			    "this box has no IPv6; grant a name, or start it again with --allow");

	const struct plan grown = added;

	if (grown.ports.count == plan->ports.count)
		return 0;
	added.ports.items += plan->ports.count;
	added.ports.count -= plan->ports.count;
	if (open_ports(grants, &added, err) < 0)
		return -1;
	plan->ports = grown.ports;
	plan->wants_ipv6 = grown.wants_ipv6;
	return 0;
}

static bool reaches_any(struct arena *arena, const struct policy *policy,
			const struct rule *revoked)
{
	const struct rules *lists[] = { &policy->allow, &policy->late_hosts };

	for (size_t i = 0; i < COUNT_OF(lists); i++) {
		ARRAY_EACH(rule, lists[i]) {
			bool is_within = host_pattern_includes(&revoked->host, &rule->host);
			const char *host = host_pattern_typical(arena, is_within ? &rule->host :
										   &revoked->host);

			if (reach_name(policy, host).verdict == REACH_ALLOWED)
				return true;
		}
	}
	return false;
}

/* The gateway is forked with a copy of the policy. Started later, it would get the change twice. */
static int change_host(struct grants *grants, const struct host_change *change, struct error *err)
{
	struct policy *policy = grants->traffic->policy;
	struct rule rule = { 0 };

	if (change->what != HOST_LAPSED &&
	    late_host_rule(grants->arena, policy, change, &rule, err) < 0)
		return -1;
	if (change->what == HOST_REVOKED && !reaches_any(grants->arena, policy, &rule))
		return fail(err, "the box cannot reach %s as it is", rule.text);
	traffic_start(grants->traffic);
	if ((change->what == HOST_GRANTED && make_reachable(grants, &rule, err) < 0) ||
	    late_host_apply(grants->arena, policy, change, err) < 0)
		return -1;
	/* A revocation cannot fail here: without its gateway, the box reaches nothing. */
	return traffic_command(grants->traffic, GATEWAY_HOST_CHANGE, change, sizeof(*change), -1,
			       err) < 0 &&
			       change->what == HOST_GRANTED ?
		       -1 :
		       0;
}

static int change(struct grants *grants, bool gives, const struct control_request *request,
		  struct error *answer)
{
	struct host_change host = { .what = gives ? HOST_GRANTED : HOST_REVOKED };

	if (request->kind != GRANT_HOST)
		return (gives ? grant_path : revoke_path)(grants, access_of(request->kind),
							  request->text, answer);
	if (!text_copy(host.text, sizeof(host.text), request->text))
		return fail(answer, "that is too long for a host");
	return change_host(grants, &host, answer);
}

static void find_next_moment(struct grants *grants)
{
	grants->next_ms = grants->reseal_at_ms;
	ARRAY_EACH(expiry, &grants->expiries)
		grants->next_ms = clock_earlier(grants->next_ms, expiry->at_ms);
}

int grants_change(struct grants *grants, bool gives, const struct control_request *request,
		  struct error *answer)
{
	size_t index = request->kind == GRANT_HOST ? grants->plan->policy->late_hosts.count :
						     grants->paths.count;
	int result = change(grants, gives, request, answer);

	if (result == 0 && gives && request->duration_ms > 0)
		*ARRAY_ADD(grants->arena, &grants->expiries) = (struct expiry){
			clock_steady_ms() + request->duration_ms, request->kind, index
		};
	record(grants, gives ? "grant" : "revoke", request->kind, request->text,
	       request->duration_ms, result < 0 ? answer->text : NULL);
	find_next_moment(grants);
	return result;
}

/* If the grant cannot be taken back, the box is ended. */
static void expire(struct grants *grants, const struct expiry *expiry)
{
	bool is_host = expiry->kind == GRANT_HOST;
	const struct host_change lapse = { HOST_LAPSED, (uint32_t)expiry->index, "" };
	const char *text = is_host ? grants->plan->policy->late_hosts.items[expiry->index].text :
				     grants->paths.items[expiry->index].rule.text;
	struct error answer = { "" };

	if (!is_host && grants->paths.items[expiry->index].has_lapsed)
		return;

	int result = is_host ? change_host(grants, &lapse, &answer) :
			       revoke_late_path(grants, expiry->index, &answer);

	record(grants, "expire", expiry->kind, text, 0, result < 0 ? answer.text : NULL);
	if (answer.text[0])
		event_notify(grants->lifetime->log, answer.text);
	if (result < 0)
		lifetime_end(grants->lifetime,
			     "ended the box, since a grant could not be taken back");
}

static void on_moment(void *context)
{
	struct grants *grants = context;

	ARRAY_EACH(expiry, &grants->expiries) {
		if (!expiry->at_ms || clock_steady_ms() < expiry->at_ms)
			continue;
		expiry->at_ms = 0;
		if (!lifetime_is_over(grants->lifetime))
			expire(grants, expiry);
	}
	if (grants->reseal_at_ms && clock_steady_ms() >= grants->reseal_at_ms)
		reseal_paths(grants);
	find_next_moment(grants);
}

void grants_watch(struct loop *loop, void *grants)
{
	loop_at(loop, ((struct grants *)grants)->next_ms, on_moment, grants);
}

void grants_finish(struct grants *grants)
{
	close_fd(&grants->readme_fd);
	for (size_t i = 0; i < grants->paths.count; i++)
		close_fd(&grants->mounts[i].mount_fd);
}
