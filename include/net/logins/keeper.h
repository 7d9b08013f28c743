/* The keeper of logins, as the monitor sees it. src/net/logins/keeper.c says how it works. */
#pragma once

#include "net/gateway.h"
#include "plan/plan.h"

enum keeper_message {
	/* From the keeper to the monitor. */
	KEEPER_FAILED = WORKER_FAILED, /* struct error */
	KEEPER_NEWS,		       /* struct keeper_news */
	KEEPER_READY,		       /* the box's home is logged in */
	/* From the monitor. */
	KEEPER_HOME, /* with the home of the box, which has been built */
	/* From the gateway, each with a struct keeper_call. */
	KEEPER_CALL, /* with a connection to the endpoint */
	KEEPER_LOGOUT,
};

enum login_action {
	LOGIN_KEPT,
	LOGIN_REFRESHED,
	LOGIN_MOVED,
	LOGIN_WAITING,
	LOGIN_LOGOUT,
	LOGIN_REFUSED,
	LOGIN_FAILED,
	LOGIN_ACTION_COUNT,
};

struct keeper_news {
	uint32_t login; /* its index in the keyring */
	uint32_t action;
	char text[1024];
};

struct keeper_request {
	const struct plan *plan;
	const struct keyring *keyring;
	const char *const *folders;	 /* logins/NAME, for each login of the keyring */
	struct keeper_channels channels; /* the keeper's ends */
};

int keeper_start(const struct keeper_request *request, struct worker *out, struct error *err);
