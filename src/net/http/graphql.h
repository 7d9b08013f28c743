/* Finds the mutations that a GraphQL request would run, with their arguments. */
#pragma once

#include "base/io.h"
#include "base/json.h"

#define GRAPHQL_MAX_DEPTH 64

struct graphql_argument {
	const char *name;
	const char *value; /* NULL unless it is a short string */
};

/* The fields of an object in the argument "input" stand in its place. */
struct graphql_arguments {
	ARRAY_BODY(struct graphql_argument);
};

struct graphql_call {
	const char *name;
	struct graphql_arguments arguments;
	bool selects_plainly; /* from its result: without aliases, arguments or fragments */
};

struct graphql_calls {
	ARRAY_BODY(struct graphql_call);
};

struct graphql_request {
	struct graphql_calls mutations;
	size_t definition_count, expanded_count;
};

/*
 * Both functions add the mutations of every operation, whichever one the request chooses. They
 * return NULL, or else what could not be understood, in words that follow "it has". `variables` may
 * be NULL.
 */
const char *graphql_read_document(struct arena *arena, const char *text,
				  struct json_object *variables, struct graphql_request *out);

/* One request or a batch, as JSON. */
const char *graphql_read_json(struct arena *arena, struct bytes body, struct graphql_request *out);
