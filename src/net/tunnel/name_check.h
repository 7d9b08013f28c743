/*
 * Decides how much of what a client sends through a tunnel may go on. TLS must name the allowed
 * host in its hello, and plain HTTP in each request. Other protocols pass; on ports 80 and 443,
 * only ssh.
 */
#pragma once

#include "net/decision.h"
#include "net/http/head.h"

#define CHECK_EVERYTHING UINT64_MAX

enum check_state {
	CHECK_OPENING,
	CHECK_HEAD,
	CHECK_CHUNKS,
	CHECK_UPGRADING, /* nothing goes on until name_check_reply() has seen the server's answer */
};

struct name_check {
	const struct policy *policy;
	const char *host; /* canonical */
	uint16_t port;
	enum check_state state;
	struct body chunks;
	bool has_requests;
};

enum check_action { CHECK_WAIT, CHECK_PASS, CHECK_REFUSE };

struct name_verdict {
	enum check_action action;
	/*
	 * PASS: this many bytes go on, counted from the start of `data`; it can be more than came.
	 * WAIT: this many may go on meanwhile, but must be shown again with what follows them.
	 */
	uint64_t length;
	enum cause cause;
	char detail[HOST_SIZE];
};

/* `data` starts where the last PASS ended. May rename a header in place. */
struct name_verdict name_check_next(struct name_check *check, uint8_t *data, size_t length);

#define CHECK_REPLY_BYTES 12

/* Takes the start of the answer to an upgrade. Returns whether the rest is no longer HTTP. */
bool name_check_reply(struct name_check *check, const uint8_t *data, size_t length);
