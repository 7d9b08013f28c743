/* One request of a box's to a login's endpoint, while the keeper deals with it. */
#pragma once

#include "net/logins/state.h"

struct grant {
	struct arena *arena;
	struct keeping_login *login;
	const char *name;
	const struct keeper_call *call;
	int server_fd;
	struct json_object *request;
	struct endpoint_answer answer;
	struct keeper_reply *reply;
	struct error err;
};

int grant_refresh(struct grant *grant);

/* These four fill the reply in. The failures return -1. grant_give_up() tells what `err` says. */
int grant_reply_with(struct grant *grant, const struct json_object *record);
int grant_refuse(struct grant *grant, int status, const char *code, const char *text);
int grant_give_up(struct grant *grant);
int grant_give_up_on_answer(struct grant *grant);

/* These fill the reply in if they fail. `record` has the token that is sent, or is NULL. */
int grant_ask_for_tokens(struct grant *grant, struct json_object *fields,
			 const struct json_object *record);
int grant_open_kept(struct grant *grant, bool will_write, struct kept_logins *kept);
int grant_save_kept(struct grant *grant, const struct kept_logins *kept);
