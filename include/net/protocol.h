/* What the gateway, the monitor and the processes that look names up send each other. */
#pragma once

#include "base/address.h"
#include "policy/host.h"
#include "worker/worker.h"

#define GATEWAY_MAX_TUNNELS 4096
#define GATEWAY_MAX_LOOKUPS 64
#define GATEWAY_MAX_QUESTIONS 8 /* that wait at one time */
#define QUESTION_SECONDS 30
#define LOOKUP_MAX_ADDRESSES 16
#define LOOKUP_TIMEOUT_SECONDS 60
#define LOOKUP_MAX_RECORD_BYTES 16384
#define URL_MAX_BYTES 4096
#define LOGIN_CALLBACK_SECONDS 600

enum gateway_message {
	/* From the gateway. */
	GATEWAY_FAILED = WORKER_FAILED, /* struct error */
	GATEWAY_LOOKUP,			/* struct lookup_request */
	GATEWAY_APPLIED,		/* answers each of the next two */
	GATEWAY_HOST_CHANGE,		/* to it: struct host_change */
	GATEWAY_SOCKET,			/* to it: uint32_t, the role; with the socket */
	GATEWAY_URL,			/* struct url_request */
	GATEWAY_QUESTION, /* struct endpoint_message: a connection waits; port 0: a lookup */
	GATEWAY_TOKENS,	  /* struct token_count, of one answer */
	GATEWAY_DECISION, /* struct decision */
	/* To the gateway. */
	GATEWAY_ANSWER,	  /* struct lookup_answer */
	GATEWAY_ASKING,	  /* uint32_t: is there someone to ask? */
	GATEWAY_RELEASE,  /* struct endpoint_message: refuse what waits for it */
	GATEWAY_CALLBACK, /* with a listener on our loopback, for a login */
	GATEWAY_FINISH,	  /* the box has ended: send on what it left, and exit */
	GATEWAY_RECORDS,  /* struct lookup_answer, with a file of records in their wire format */
};

struct url_request {
	uint16_t may_open;	/* as far as request rules and `sensitive` go */
	uint16_t callback_port; /* or 0 */
	char url[URL_MAX_BYTES];
};

struct endpoint_message {
	char host[HOST_SIZE];
	uint16_t port;
};

struct token_count {
	int64_t total;
	int64_t estimated; /* the part of `total` that no API reported */
};

/* The records have their numbers in DNS. */
enum lookup_type { LOOKUP_ADDRESSES = 0, LOOKUP_TXT = 16, LOOKUP_SRV = 33 };

struct lookup_request {
	char host[HOST_SIZE];
	uint32_t type;
};

/* With records, `found` has the addresses of their name and targets that are not public. */
struct lookup_answer {
	char host[HOST_SIZE];
	uint32_t type;
	char failure[128]; /* why there are no addresses, or why it is unknown what records there
			      are */
	uint8_t is_behind_vpn; /* one that answers for public names from 198.18.0.0/15 */
	uint8_t has_no_such_name;
	uint16_t record_count;
	uint32_t count;
	struct {
		struct address address;
		uint8_t is_own; /* one of this machine's */
	} found[LOOKUP_MAX_ADDRESSES];
};

/* The host that a rule must allow: the name itself, or NAME in "_mongodb._tcp.NAME" and its like.
 */
const char *lookup_subject(const char *name, uint32_t type);
