/* The tokens that a model's answer says it has used. */
#pragma once

#include "net/http/json_stream.h"

enum usage_part {
	USAGE_INPUT,
	USAGE_CACHE_WRITE,
	USAGE_CACHE_READ,
	USAGE_OUTPUT,
	USAGE_THOUGHTS,
	USAGE_TOOLS,
	USAGE_TOTAL,	  /* as the API adds it up */
	USAGE_ITERATIONS, /* the sum over the steps of one answer */
	USAGE_PART_COUNT,
};

struct usage {
	int64_t parts[USAGE_PART_COUNT];
	int64_t event_iterations;
	bool has_begun;	  /* the server has said that it is answering */
	bool has_report;  /* other than the one at the start of Anthropic's streams */
	bool has_closing; /* one that an API sends only when the answer is complete */
	bool has_stopped; /* the server has said that the answer is over */
	bool has_error;
};

/* Takes in what a json_stream visits. */
void usage_note(struct usage *usage, const char *path, const char *value);

int64_t usage_total(const struct usage *usage);
