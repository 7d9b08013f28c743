/*
 * An agent's settings file, as json-c's values. Nothing here touches the disk, so that it can run
 * in a settings worker. A file whose name ends in ".toml" is TOML, one that ends in ".rules"
 * is a list of lines, and any other is JSON with comments.
 */
#pragma once

#include "base/io.h"
#include "base/json.h"
#include "plan/plan.h"

#define SETTINGS_MAX_BYTES (64 << 20)

/* Returns an object. If it is NULL, the error says where, and quotes nothing of the text. */
struct json_object *settings_parse(struct arena *arena, const char *name, struct bytes saved,
				   struct error *err);

const char *settings_render(struct arena *arena, const char *name, struct json_object *settings);

/*
 * Brings `own`, which a box has changed, from the `old` import to the `fresh` one. What is in
 * `fresh` holds, what has left it goes, and what the box has added stays. `old` may be NULL.
 */
void settings_merge(struct json_object *own, struct json_object *old, struct json_object *fresh);

/* Is this the key of an object that has a member for each server? */
bool settings_lists_servers(const char *key);

/* Is this the key of a program's arguments? */
bool settings_is_command(const char *key);

/* A line for the user starts with one of these: it is said at each launch, or when it is new. */
enum { SAID_ALWAYS = '*', SAID_ONCE = '1' };

struct settings_filter {
	struct arena *arena;
	const struct plan *plan;
	const char *name; /* of the file, for the user */
	const struct rules *keep;
	const char *repository; /* the top of the project's, or else the project */
	bool names_variables;	/* tell of a server's variable that the box does not have */
	struct strings lines;	/* gets what the user is told */
};

/* For each "KEY => SWITCH" of `keep`: turns the switch on in `fresh`, if the user has that key. */
void settings_imply(struct settings_filter *filter, struct json_object *users,
		    struct json_object *fresh);

/* A new object with what `keep` lists, and no credential. */
struct json_object *settings_filter(struct settings_filter *filter, struct json_object *settings);
