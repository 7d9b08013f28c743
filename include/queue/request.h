/* A request file: its header, which can lower the policy's limits, and its text. */
#pragma once

#include "base/io.h"
#include "policy/policy.h"

#define REQUEST_MAX_BYTES (1 << 20)

struct queued_request {
	struct bytes text; /* UTF-8, with plain line feeds */
	struct setting timeout, memory, cpu_time, tokens, max_requests;
};

/* `name` is for errors. */
int queued_request_parse(struct arena *arena, const char *name, struct bytes saved,
			 struct queued_request *out, struct error *err);

/* Lowers the policy's limits to the request's. Fails if the request asks for more. */
int queued_request_lower(struct arena *arena, const struct queued_request *request,
			 struct policy *policy, struct error *err);
