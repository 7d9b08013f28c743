/* The `logins` key: its values, and what a login's settings come to. No real token is here. */
#pragma once

#include "policy/keys.h"

#define POLICY_MAX_LOGINS 16

/* Every placeholder of a login ends with this, and 16 hexadecimal digits. */
#define LOGIN_MARK "agentbox_placeholder_logins_"

extern const struct named_objects login_objects;

/* Once all is merged: checks each login. */
int logins_check(struct arena *arena, const struct policy *policy, struct error *err);

/* Is this entry of `tokens` or `files` the one that counts? */
static inline bool login_entry_counts(const struct rules *map, const struct rule *entry)
{
	return entry->value && rule_in_force(map, entry);
}

/* The entry of `tokens` for this field of an answer, or NULL. */
const struct rule *login_token(const struct login *login, const char *field);

/* How the placeholder of a token ends. It is the same on every run, and after every refresh. */
const char *login_mark(struct arena *arena, const struct login *login, const char *field);

/* The NAME of a value "${NAME}" in a login's file, or NULL for any other value. */
struct json_object;
const char *login_reference(struct arena *arena, struct json_object *value);

/*
 * All the settings that decide where a token can go, as one text. A kept login is used only under
 * the terms that it was made under, so that no other policy can redirect it.
 */
struct login_terms {
	const char *text;
	bool is_shipped; /* all of them are from presets that are compiled in */
};
struct login_terms login_terms(struct arena *arena, const struct login *login);

/* Every host whose requests must be read for this login: its `hosts`, and its endpoints'. */
struct rules login_inspected_hosts(struct arena *arena, const struct login *login);

enum login_route_kind {
	ROUTE_NONE,
	ROUTE_TOKENS,
	ROUTE_KEY,
	ROUTE_LOGOUT,
	ROUTE_UNCLEAR, /* a server might take the path for one of the endpoints */
};

struct login_route {
	enum login_route_kind kind;
	uint32_t index; /* in `key_endpoints` */
};

/* Which of the login's endpoints a request is for. `target` is a path with its query. */
struct login_route login_route(struct arena *arena, const struct login *login, const char *host,
			       uint16_t port, const char *target);
