/* The state that the parts of the keeper share. */
#pragma once

#include "net/logins/tokens.h"
#include "net/tls/tls.h"
#include "store/logins.h"

/* One login of the policy, as this run knows it. */
struct keeping_login {
	struct keeper *keeper;
	const struct run_login *run;
	const struct login *login;
	int dir_fd;
	struct json_object *terms; /* with a record's "terms" and "shipped" */
	int64_t heard_ms;	   /* the version of the access token that the box knows of */
	bool may_make_key;	   /* the box has just logged in */
	char made_id[16]; /* of the record that the box has just made, until home_learn() */
};

struct keeper {
	const struct keeper_request *request;
	int monitor_fd, home_fd;
	const char *place; /* the project, or the named home, that the box is in */
	struct keeping_login logins[POLICY_MAX_LOGINS];
	struct tls tls;
	struct inflater zlib;
};

/* Tells the monitor, which logs it, and may show it. */
void keeper_tell(const struct keeping_login *login, enum login_action action, const char *format,
		 ...) PRINTF_LIKE(3, 4);

/* Waits for `fd`, which may be -1, and meanwhile gives the gateway the tokens that it asks for. */
bool keeper_wait(struct keeper *keeper, int fd, short events, int64_t give_up_ms);

/* The record with this use that was made under this run's terms, and for its place; or NULL. */
struct json_object *records_find(const struct keeping_login *login, const struct kept_logins *kept,
				 const char *use);

/* The record that this run's placeholders stand for, or NULL. */
struct json_object *records_in_use(const struct keeping_login *login,
				   const struct kept_logins *kept);

/* A record without tokens, of this run's terms and place. */
struct json_object *record_new(const struct keeping_login *login);

/* Notes whose the record is, by an answer that has come from the server itself. */
void record_note_account(const struct keeping_login *login, struct json_object *record,
			 struct json_object *answer, const char *client_id);

/* The commands by which the user can agree to a record. */
const char *record_advice(struct arena *arena, const struct json_object *record);

/* Gives a new login its use. Returns its record, or NULL if it has to wait for the user. */
struct json_object *records_admit(struct keeping_login *login, struct kept_logins *kept,
				  struct json_object *record);

/* Moves real tokens out of the box's home, and puts the placeholders of the kept login in. */
int home_log_in(struct keeping_login *login, struct error *err);

/* After a login: keeps what the agent has put beside its tokens, such as the name of a plan. */
void home_learn(struct keeping_login *login);

/* Answers a box's request to one of a login's endpoints. `server_fd` is connected to that. */
void grant_serve(struct keeping_login *login, const struct keeper_call *call, int server_fd,
		 struct keeper_reply *reply);

struct post {
	const char *url, *body;
	const char *user_agent, *authorization; /* "" for none */
	bool is_form;
};

/* Sends one request over verified TLS. The error holds nothing that the server has written. */
int keeper_post(struct keeper *keeper, int server_fd, const struct post *post,
		struct endpoint_answer *out, struct error *err);
