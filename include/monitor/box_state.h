/*
 * What a monitor tells a panel about its box. After CONTROL_WATCH the connection stays open, and
 * the monitor answers each WATCH_ASK with the whole state. It sends nothing unasked.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

enum watch_message {
	WATCH_ASK = 200,
	WATCH_NETWORK, /* once, with the box's /proc/net */
	WATCH_STATE,   /* with a file that holds a struct box_state, up to its last fact */
};

enum fact_kind {
	FACT_QUESTION,	/* `number` is its id */
	FACT_REFUSAL,	/* `number` is how often, and `detail` why */
	FACT_HIDDEN,	/* `number` is 1 if the box has tried to read it */
	FACT_GRANT,	/* since launch */
	FACT_PUBLISHED, /* `port` in the box is `number` on the host */
	FACT_LOCALHOST, /* the box's `port` leads to the host, so its listener is ours */
	FACT_KINDS,
};

#define FACTS_OF_A_KIND 64

/* The box may have chosen the texts. */
struct box_fact {
	uint32_t kind;
	uint32_t grant_kind; /* for a grant of `name`; GRANT_KINDS if none would help */
	uint32_t cause;	     /* of a refusal */
	uint32_t port;
	uint64_t number;
	int64_t until_ms;
	char name[1024];
	char detail[768];
};

/* Moments are on the steady clock. A limit of 0 is none. */
struct box_state {
	int64_t started_ms, deadline_ms;
	uint64_t tokens, token_limit;
	bool are_tokens_estimated; /* in part */
	char title[80];
	char project[PATH_MAX];
	uint64_t unlisted[FACT_KINDS];
	uint64_t count;
	struct box_fact facts[FACT_KINDS * FACTS_OF_A_KIND];
};
