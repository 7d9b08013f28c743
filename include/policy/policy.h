/* A merged policy: every rule in the order it came, with where it was written. */
#pragma once

#include <stdint.h>

#include "policy/host.h"
#include "policy/origin.h"
#include "policy/url.h"

#define LEARN_OPTION "--learn"

/* What paths in a policy are relative to. All are absolute and normal. */
struct policy_context {
	const char *project;
	const char *home;
	const char *user;
	const char *preset_dir;
	const char *managed_file;
};

/* One entry of a list or of a map. Each key fills in the parts that it has a use for. */
struct rule {
	const char *text; /* as written, without its "!" */
	struct origin origin;
	size_t order; /* among all the policy's rules */
	bool negated;
	bool has_lapsed; /* a late host whose time is up */

	const char *path;    /* expanded, with any wildcards taken as they stand */
	const char *base;    /* the folders before the first wildcard */
	const char *pattern; /* the rest; NULL if there is no wildcard */

	const char *target_text;
	const char *target;
	bool optional;

	struct host_pattern host;
	bool private, own_branches, other_credentials;
	struct rules *exchanges;
	struct rules *requests, *mutations, *push, *repos, *then_allow; /* NULL if not given */
	int64_t max_requests;						/* 0 if not given */

	struct rules *keep, *first_of; /* of an import; NULL if not given */

	/* Of an entry in one of those lists. */
	const char *method; /* NULL for any */
	struct readings readings;
	const char *fields; /* the only ones that it may have, with spaces between; NULL for any */

	uint16_t host_port, box_port;

	const char *value; /* of a map's entry; NULL takes an earlier one back */
};

struct rules {
	ARRAY_BODY(struct rule);
};

struct setting {
	const char *text; /* as written; NULL while no policy has set it */
	struct origin origin;
	const char *path;
	int64_t number; /* milliseconds, bytes, a count, or 1 for true */
	struct strings words;
};

/* A device has exactly one of: some of the USB settings, `serial`, `volume`, `nodes`. */
struct device {
	const char *name;
	struct origin origin;
	struct setting usb_port, usb_id, usb_serial;
	struct rules kinds;
	struct setting serial, volume, target;
	struct rules nodes;
};

/* Without `variable`, `file` or `command`, a secret comes from the variable of its own name. */
struct secret {
	const char *name;
	struct origin origin;
	struct setting variable, file, command;
	struct rules hosts;
	struct setting prefix, optional, fallback;
};

/* An OAuth login whose tokens are kept outside the box. */
struct login {
	const char *name;
	struct origin origin;
	struct setting endpoint, label;
	struct rules hosts, tokens, fields, account, key_endpoints, logout_endpoints, files;
};

/*
 * Where what a box writes to a grant goes. The numbers are stored. KEEP_COPY stands in for the view
 * where there is no FUSE.
 */
enum keeping { KEEP_DIRECT, KEEP_REVIEW, KEEP_APPEND, KEEP_COPY };

struct policy {
	struct policy_context context;
	struct strings sources; /* the names of all that was merged, in order */
	struct strings presets;
	const char *implied_preset; /* or file, that stands in for a missing -p; or NULL */
	struct strings files;	    /* absolute */
	const char *saved_file;	    /* the project's saved grants, if they were merged; or NULL */
	size_t rule_count;

	struct rules read, write, review, append, direct, hide, protect, skip, home_files;
	struct setting undo, tools, home, root, workdir;
	struct rules import, import_from; /* of the second, `target` is the other place, or NULL */
	struct rules allow, deny, publish, localhost;
	struct rules quiet;
	struct setting ask;
	struct rules late_hosts; /* from `grant` and `revoke` */
	struct setting proxy;	 /* `path` is the URL as it was written */
	struct {
		ARRAY_BODY(struct secret);
	} secrets;
	struct {
		ARRAY_BODY(struct login);
	} logins;
	struct rules sensitive;
	struct rules pass, set;
	struct {
		ARRAY_BODY(struct device);
	} devices;
	struct setting timeout, memory, cpus, cpu_time, processes, scratch, tokens;
	struct setting git_name, git_email, git_sign, git_config, git_repository;
	struct rules programs; /* `base` is NULL for a name */
	struct rules syscalls_allow, syscalls_deny;
	struct setting nesting;
	struct setting terminal_key, clipboard;
	struct rules never_read, never_write, never_delete, never_reach;
};

/* Is the rule positive, and the last with its name or path in this list or map? */
bool rule_in_force(const struct rules *rules, const struct rule *rule);

/* Does a later "!" entry of a list of paths take all of this grant out? */
bool rule_is_taken_out(const struct rules *rules, const struct rule *grant);

/* The rule's text, with its "!". */
const char *rule_as_written(struct arena *arena, const struct rule *rule);

/* The rules as written, with commas between. */
const char *rules_describe(struct arena *arena, const struct rules *rules);

/* The options that add `json`, which holds no single quote, and keep the rest of the policy. */
const char *policy_options_adding(struct arena *arena, const struct policy *policy,
				  const char *json);

/* The network rule whose `order` this is, or NULL. */
const struct rule *policy_network_rule(const struct policy *policy, size_t order);

/* `"text" (file:line:column)`, for messages. */
const char *rule_describe(struct arena *arena, const struct rule *rule);

/* Does the policy set a limit that a cgroup would enforce? */
static inline bool policy_limits_resources(const struct policy *policy)
{
	return policy->memory.text || policy->cpus.text || policy->cpu_time.text ||
	       policy->processes.text;
}
