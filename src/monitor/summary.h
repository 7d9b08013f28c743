/* Counts what a run was refused, and says at the end what would allow it. */
#pragma once

#include "net/decision.h"

#define SUMMARY_MAX_LINES 10

struct summary {
	uint64_t unlisted; /* the refusals beyond the lines */
	size_t line_count;
	struct summary_line {
		struct decision decision;
		uint64_t count;
	} lines[SUMMARY_MAX_LINES];
};

void summary_add(struct summary *summary, const struct decision *decision);

/* Has what was refused been granted since? */
bool summary_is_cured(const struct policy *policy, const struct decision *decision);

void summary_print(const struct summary *summary, const struct policy *policy);
