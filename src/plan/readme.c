/* Writes /run/agentbox/README, which tells the agent what it may do. */
#include "base/cleanup.h"
#include "base/text.h"
#include "plan/access.h"
#include "plan/steps.h"
#include "policy/devices.h"
#include "policy/reach.h"

enum { MAX_LISTED = 200 };

struct page {
	struct arena *arena;
	struct strings lines;
};

static void add(struct page *page, const char *line)
{
	strings_add(page->arena, &page->lines, line);
}

static void add_list(struct page *page, const char *title, const struct strings *items)
{
	if (items->count == 0)
		return;
	add(page, title);
	for (size_t i = 0; i < items->count && i < MAX_LISTED; i++)
		strings_printf(page->arena, &page->lines, "  %s",
			       text_shown(page->arena, items->items[i]));
	if (items->count > MAX_LISTED)
		strings_printf(page->arena, &page->lines, "  and %zu more",
			       items->count - MAX_LISTED);
	add(page, "");
}

static const struct mount_list {
	enum mount_kind kind;
	enum access access;
	enum keeping keeping;
	const char *title;
} mount_lists[] = {
	{ MOUNT_GRANT, ACCESS_WRITE, KEEP_DIRECT,
	  "You can read and change these, and the changes are real:" },
	{ MOUNT_GRANT, ACCESS_WRITE, KEEP_REVIEW,
	  "You can change these, and the user then decides which changes to take:" },
	{ MOUNT_GRANT, ACCESS_WRITE, KEEP_APPEND,
	  "New files here are kept; changes to the others wait for the user:" },
	{ MOUNT_GRANT, ACCESS_WRITE, KEEP_COPY,
	  "You can change these, and the changes become real when the run ends:" },
	{ MOUNT_GRANT, ACCESS_READ, KEEP_DIRECT, "You can only read these:" },
	{ MOUNT_HOME, ACCESS_WRITE, KEEP_DIRECT,
	  "This home is your own, and is kept for the next run:" },
	{ MOUNT_SCRATCH, ACCESS_WRITE, KEEP_DIRECT,
	  "These are your own, and are emptied when the run ends:" },
	{ MOUNT_MASK, ACCESS_NONE, KEEP_DIRECT, "These are hidden, and look empty:" },
};

static void add_mounts(struct page *page, const struct plan *plan, const struct mount_list *list)
{
	struct strings targets = { 0 };

	ARRAY_EACH(mount, &plan->mounts)
		if (mount->kind == list->kind && mount->access == list->access &&
		    mount->keeping == list->keeping && !mount->is_image && !mount->is_socket)
			strings_add(page->arena, &targets, mount->target);
	add_list(page, list->title, &targets);
}

static void add_hidden_files(struct page *page, const struct plan *plan)
{
	struct strings paths = { 0 };

	ARRAY_EACH(finding, &plan->survey.findings) {
		if ((*finding)->list != GUARD_HIDE || !(*finding)->covers ||
		    (*finding)->is_unsearched)
			continue;

		/* Those beyond the page's limit are only counted. */
		const struct access_at *seen = paths.count < MAX_LISTED ?
						       plan_access(page->arena, plan,
								   (*finding)->path) :
						       NULL;

		if (!seen || !seen->mount || (seen->access && seen->mount->is_served))
			strings_add(page->arena, &paths, seen ? seen->inside : NULL);
	}
	add_list(page,
		 "These hold the user's secrets. They read as empty, or as git's index has them:",
		 &paths);
}

static void add_guard(struct page *page, const struct plan *plan)
{
	add_hidden_files(page, plan);
	ARRAY_EACH(mount, &plan->mounts)
		if (mount->is_rest_of_work_tree)
			add(page,
			    "Outside your folder the repository is read-only. You can commit, but "
			    "a\n"
			    "switch, a pull or a stash that would change files there fails.\n");
	add(page,
	    "What the user's own tools run unasked is protected: git's config and hooks, and\n"
	    "editors' and agents' settings.");
	add(page,
	    plan->served_count || plan_works_on_copy(plan) ?
		    "You can change such a file, or a hidden one, and you then see your version,\n"
		    "but the user gets it only with `agentbox apply --protected`. Tell them when\n"
		    "your work needs that.\n" :
		    "You may not be able to change those.\n");
}

static void add_hosts(struct page *page, const char *title, const struct rules *rules)
{
	struct strings hosts = { 0 };

	ARRAY_EACH(rule, rules) {
		strings_add(page->arena, &hosts,
			    rule->negated ? arena_printf(page->arena, "but not %s", rule->text) :
					    rule->text);

		struct strings terms = key_describe_fields(page->arena, rule);

		ARRAY_EACH(term, &terms)
			strings_printf(page->arena, &hosts, "  %s", *term);
	}
	add_list(page, title, &hosts);
}

static void add_secrets(struct page *page, const struct policy *policy)
{
	struct strings secrets = { 0 };

	ARRAY_EACH(secret, &policy->secrets)
		strings_printf(page->arena, &secrets, "%s: %s", secret->name,
			       rules_describe(page->arena, &secret->hosts));
	add_list(page,
		 "Where these variables are set, they hold placeholders. Use them as they are, in "
		 "the\nheaders of HTTPS requests to these hosts, and the real value is put in for "
		 "you:",
		 &secrets);
}

static struct rules hosts_in_reach(struct arena *arena, const struct policy *policy)
{
	const struct rules *lists[] = { &policy->allow, &policy->late_hosts };
	struct rules hosts = { 0 };

	for (size_t i = 0; i < COUNT_OF(lists); i++) {
		ARRAY_EACH(rule, lists[i]) {
			bool is_reached = reach_endpoint(policy,
							 host_pattern_typical(arena, &rule->host),
							 rule->host.ports[0].first)
						  .verdict == REACH_ALLOWED;

			if (rule->negated ? hosts.count && !is_reached :
					    is_reached && !rule->has_lapsed)
				*ARRAY_ADD(arena, &hosts) = *rule;
		}
	}
	return hosts;
}

static void add_limits(struct page *page, const struct policy *policy)
{
	struct strings limits = { 0 };

	for (const struct key *key = policy_keys; key->name; key++)
		if (key->shape == KEY_LIMIT && key_setting(key, policy)->text)
			strings_printf(page->arena, &limits, "%s: %s", key_short_name(key),
				       key_setting(key, policy)->text);
	add_list(page,
		 "The whole run has these limits (a time without a unit is in seconds):", &limits);
	add_hosts(page, "You can run only these programs:", &policy->programs);
}

static void add_network(struct page *page, const struct plan *plan)
{
	const struct policy *policy = plan->policy;

	const struct rules hosts = hosts_in_reach(page->arena, policy);

	if (hosts.count == 0) {
		add(page, "There is no network, apart from this sandbox's own localhost.\n");
	} else {
		add_hosts(page,
			  "You can reach only these hosts, over TCP (without a port: 80 and 443):",
			  &hosts);
		add_hosts(page, "These are refused in any case:", &policy->deny);
		add_secrets(page, policy);
	}
	if (policy->ask.number)
		add(page, "If the user is there, a connection to another host waits for their "
			  "answer, for\n"
			  "up to 30 seconds.\n");
	add_hosts(page, "These ports of localhost lead to the user's own:", &policy->localhost);
	add_hosts(page, "The user can reach your servers on these ports (theirs:yours):",
		  &policy->publish);
	add_hosts(page,
		  "Once you open a file under one of these, only its \"then_allow\" hosts remain:",
		  &policy->sensitive);
}

static void add_devices(struct page *page, const struct policy *policy)
{
	struct strings devices = { 0 };

	ARRAY_EACH(device, &policy->devices)
		strings_printf(page->arena, &devices, "%s: %s", device->name,
			       device_describe(page->arena, device));
	add_list(page,
		 "You can use these devices, which may come and go. " BOX_NOTES_DIR "/devices\n"
		 "lists those that are here now, and any trouble with them:",
		 &devices);
}

const char *plan_readme(struct arena *arena, const struct plan *plan)
{
	const struct policy *policy = plan->policy;
	struct page page = { .arena = arena };

	add(&page, "You are in an agentbox sandbox. Its rules cannot be changed from inside.\n");
	for (size_t i = 0; i < COUNT_OF(mount_lists); i++)
		add_mounts(&page, plan, &mount_lists[i]);
	add_guard(&page, plan);
	add(&page, "The user's other files are not here. There is no sudo, apt or Docker.\n");
	add_network(&page, plan);
	add_devices(&page, policy);
	if (policy->git_sign.text)
		add(&page, "git signs your commits and tags. The key in SSH_AUTH_SOCK does nothing "
			   "else.\n");
	add_limits(&page, policy);
	add(&page,
	    "A refused name does not resolve, a refused connection is reset, and a "
	    "refused\nrequest gets a 403 that says why.\n" BOX_NOTES_DIR
	    "/denied lists the latest refusals: what is there is a rule, not an outage.\n"
	    "If you need more, tell the user what and why. While you run, they can use\n"
	    "`agentbox grant $AGENTBOX` with --read PATH, --write PATH or --allow HOST;\n"
	    "--publish PORT to reach your server; or --localhost PORT to let you reach theirs.\n");
	return strings_join(arena, &page.lines, "\n");
}
