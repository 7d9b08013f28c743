/* The refusals that the panel lists: one for each host, port and cause. */
#pragma once

#include "net/decision.h"

struct refusal {
	struct decision decision; /* the latest */
	uint64_t count;
};

struct refusals {
	ARRAY_BODY(struct refusal); /* oldest first */
	uint64_t dropped;
};

/* Passes over a decision that is no refusal. */
void refusals_add(struct arena *arena, struct refusals *refusals, const struct decision *decision);

/* 0 for a lookup and for the ports that a bare host stands for. */
uint16_t refusal_port(const struct decision *decision);
