/* Visits the scalars of the JSON in an answer as it streams by, bare or in server-sent events. */
#pragma once

#include <stdint.h>

#include "base/io.h"

#define JSON_STREAM_MAX_DEPTH 8

/*
 * `path` has a dot before each key, and nothing for an array: ".usage.output_tokens". Both texts
 * may be cut short. At the end of each outermost value, `value` is NULL.
 */
typedef void json_visitor(void *context, const char *path, const char *value);

struct json_stream {
	json_visitor *visit;
	void *context;

	enum { STREAM_BETWEEN, STREAM_IN_STRING, STREAM_AT_ESCAPE } place;
	bool is_quoted; /* `text` is a string */
	uint64_t depth;
	size_t path_lengths[JSON_STREAM_MAX_DEPTH + 1]; /* of each open object or array */
	size_t text_length;
	char path[256], text[8192];
};

void json_stream_feed(struct json_stream *stream, struct bytes piece);
