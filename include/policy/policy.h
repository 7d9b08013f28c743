/* A merged policy: every rule in the order it came, with where it was written. */
#pragma once

#include <stdint.h>

#include "policy/host.h"
#include "policy/origin.h"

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

	const char *path;    /* expanded, with any wildcards taken as they stand */
	const char *base;    /* the folders before the first wildcard */
	const char *pattern; /* the rest; NULL if there is no wildcard */

	const char *target_text;
	const char *target;
	bool optional;

	struct host_pattern host;
	bool private;

	const char *value; /* of a map's entry; NULL takes an earlier one back */
};

struct rules {
	ARRAY_BODY(struct rule);
};

struct setting {
	const char *text; /* as written; NULL while no policy has set it */
	struct origin origin;
	const char *path;
	int64_t number; /* milliseconds, or 1 for true */
};

/* It has exactly one of: some of the USB settings, `serial`, `volume`, `nodes`. */
struct device {
	const char *name;
	struct origin origin;
	struct setting usb_port, usb_id, usb_serial;
	struct rules kinds;
	struct setting serial, volume, target;
	struct rules nodes;
};

/* Where what a box writes to a grant goes. The numbers are stored. */
enum keeping { KEEP_DIRECT, KEEP_REVIEW, KEEP_APPEND };

struct policy {
	struct policy_context context;
	struct strings sources; /* the names of all that was merged, in order */
	struct strings presets;
	struct strings files; /* absolute */
	size_t rule_count;

	struct rules read, write, review, append, hide, protect, skip, home_files;
	struct setting undo, home, workdir;
	struct rules allow, deny;
	struct rules pass, set;
	struct {
		ARRAY_BODY(struct device);
	} devices;
	struct setting git_name, git_email, git_sign;
	struct setting timeout;
	struct rules syscalls_allow, syscalls_deny;
	struct setting nesting;
	struct rules never_read, never_write, never_delete, never_reach;
};

/* Is this the last word on its name in a list of names or a map, and a positive one? */
bool rule_in_force(const struct rules *rules, const struct rule *rule);

/* `"text" (file:line:column)`, for messages. */
const char *rule_describe(struct arena *arena, const struct rule *rule);
