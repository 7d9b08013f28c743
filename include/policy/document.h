/* A policy's JSON, with the place where each value stands. */
#pragma once

#include "base/io.h"
#include "base/json.h"
#include "policy/origin.h"

#define POLICY_MAX_BYTES (4UL << 20)
#define POLICY_MAX_DEPTH 32

struct node {
	struct json_object *value;
	struct origin origin;
	struct node *first_child;
	struct node *next;
	size_t start, end, comma; /* offsets in the text; `comma` is 0 if none follows */
	/* For a member of an object. */
	const char *key;
	const char *key_as_written;
	struct origin key_origin;
};

#define NODE_EACH(child, parent) \
	for (const struct node *child = (parent)->first_child; child; child = child->next)

/* `file` lends its name and marks to every origin. The caller releases root->value. */
int document_parse(struct arena *arena, struct bytes saved, const struct origin *file,
		   struct node *root, struct error *err);

/* For a request's body: plain UTF-8 JSON, without a repeated key. */
int document_parse_strictly(struct arena *arena, struct bytes text, struct node *root,
			    struct error *err);

/* Fails, saying that `what` must be `expected`, and what it is instead. */
int node_wrong_type(const struct node *node, const char *what, const char *expected,
		    struct error *err);

/* The node's string, or NULL if it is of another type. */
const char *node_text(const struct node *node);
