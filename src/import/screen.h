/*
 * Takes credentials out of one string of a settings file. Where keys usually stand (variables,
 * headers, URLs and a program's arguments) only what is plainly harmless passes. In other text,
 * such as a hook's command line, a word goes if it looks like a key or is introduced as one.
 */
#pragma once

#include "base/arena.h"

#define WITHHELD "agentbox-withheld"

enum screen_place {
	SCREEN_TEXT,
	SCREEN_ARGUMENT,
	SCREEN_VARIABLE, /* or a header, or a parameter of a URL */
};

struct screen {
	struct arena *arena;
	/* Gives what stands in place of a key. `label` is the name that came with it, or "". */
	const char *(*withhold)(void *context, const char *label);
	/* Hears of each variable that a string refers to, as in "${TOKEN}". */
	void (*refer)(void *context, const char *variable);
	void *context;
};

/* `label` is the string's key, or the argument before it. */
const char *screen_string(const struct screen *screen, enum screen_place place, const char *label,
			  const char *text);

/* Does a name such as "apiKey", "--token" or "DB_PASSWORD" say that its value is a credential? */
bool screen_names_credential(const char *name);

/* The first word that starts as a well-known kind of key does, such as "sk-" or "ghp_"; or NULL. */
const char *screen_find_key(const char *text, size_t *length);
