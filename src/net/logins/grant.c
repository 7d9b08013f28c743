/*
 * Answers a box's requests to a login's endpoints. Runs in the keeper. Each request is written
 * afresh for the server, and each answer afresh for the box, so nothing of a server's is echoed.
 */
#include <sys/file.h>

#include "base/clock.h"
#include "base/text.h"
#include "net/logins/state.h"

#define LOGIN_GRANTS "authorization_code urn:ietf:params:oauth:grant-type:device_code"

/* Not "scope", by which one box could narrow the login of all. */
#define REFRESH_FIELDS "grant_type client_id client_secret"

enum { TURN_PATIENCE_MS = 150 * 1000, TURN_RETRY_MS = 20, SAVE_TRIES = 60, SAVE_RETRY_MS = 1000 };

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

/* An error in OAuth's form, which every client can show. Returns -1. */
static int reply_error(struct grant *grant, int status, const char *code, const char *text)
{
	AUTO_JSON struct json_object *error = json_new_object();

	json_set_text(error, "error", code);
	json_set_text(error, "error_description", arena_printf(grant->arena, "agentbox: %s", text));
	grant->reply->status = status;
	text_copy(grant->reply->body, sizeof(grant->reply->body),
		  json_render(grant->arena, error, JSON_ONE_LINE));
	return -1;
}

static int refuse(struct grant *grant, int status, const char *code, const char *text)
{
	keeper_tell(grant->login, LOGIN_REFUSED, "%s", text);
	return reply_error(grant, status, code, text);
}

/* For what `err` says. With a status of 502, clients keep their login, and try again later. */
static int give_up(struct grant *grant)
{
	keeper_tell(grant->login, LOGIN_FAILED, "%s", grant->err.text);
	return reply_error(grant, 502, "server_error", grant->err.text);
}

static int give_up_on_answer(struct grant *grant)
{
	error_set(&grant->err, "the endpoint's answer has no usable token");
	return give_up(grant);
}

static int reply_with(struct grant *grant, const struct json_object *record)
{
	grant->login->heard_ms = record_version_ms(record);
	grant->reply->status = 200;
	if (!text_copy(grant->reply->body, sizeof(grant->reply->body),
		       record_answer(grant->arena, grant->login->login, record)))
		return give_up_on_answer(grant);
	return 0;
}

/* Of a server's refusal, only the status and a plain code are passed on. `record` may be NULL. */
static int pass_refusal_on(struct grant *grant, const struct json_object *record)
{
	const struct json_object *error = json_get(grant->answer.fields, "error");
	const char *code = json_get_text(grant->answer.fields, "error");
	const int status = grant->answer.status;

	code = code ? code : json_get_text(error, "code");
	if (!code || !text_made_of(code, "abcdefghijklmnopqrstuvwxyz_") || strlen(code) > 40 ||
	    (record && token_shows_in(record, code)))
		code = "server_error";

	const char *text = arena_printf(grant->arena, "the endpoint answered %d (%s)", status,
					code);

	if (record)
		keeper_tell(grant->login, LOGIN_FAILED, "%s; if that goes on, log in again", text);
	return reply_error(grant, status >= 400 && status < 600 ? status : 502, code, text);
}

/* Returns 0 if the server has granted the request. `record` is the one whose token it has. */
static int ask_server(struct grant *grant, struct post post, const struct json_object *record)
{
	post.user_agent = grant->call->user_agent;
	post.is_form = grant->call->is_form;
	if (keeper_post(grant->login->keeper, grant->server_fd, &post, &grant->answer,
			&grant->err) < 0)
		return give_up(grant);
	if (grant->answer.status / 100 != 2)
		return pass_refusal_on(grant, record);
	return grant->answer.fields ? 0 : give_up_on_answer(grant);
}

static int ask_for_tokens(struct grant *grant, struct json_object *fields,
			  const struct json_object *record)
{
	const char *authorization = grant->call->authorization;

	return ask_server(
		grant,
		(struct post){
			grant->login->login->endpoint.text,
			fields_render(grant->arena, fields, grant->call->is_form),
			.authorization = text_after(authorization, "Basic ") ? authorization : "",
		},
		record);
}

static int open_kept(struct grant *grant, bool will_write, struct kept_logins *kept)
{
	return kept_open(grant->login->dir_fd, grant->name, will_write, kept, &grant->err) < 0 ?
		       give_up(grant) :
		       0;
}

static int save_kept(struct grant *grant, const struct kept_logins *kept)
{
	return kept_save(grant->login->dir_fd, grant->name, kept, &grant->err) < 0 ?
		       give_up(grant) :
		       0;
}

static int log_in(struct grant *grant)
{
	struct keeping_login *login = grant->login;
	AUTO_JSON struct json_object *record = record_new(login);
	AUTO_KEPT struct kept_logins kept = KEPT_NONE;

	if (ask_for_tokens(grant, grant->request, NULL) < 0)
		return -1;
	if (!record_absorb(login->login, record, grant->answer.fields))
		return give_up_on_answer(grant);
	record_note_account(login, record, grant->answer.fields,
			    json_get_text(grant->request, "client_id"));
	if (open_kept(grant, true, &kept) < 0)
		return -1;

	const char *other = records_in_use(login, &kept) ? "another login" : "an API key";
	const char *label = json_get_text(record, "label");
	bool is_in_use = records_admit(login, &kept, record) != NULL;

	label = label ? label : "an unnamed account";
	if (save_kept(grant, &kept) < 0)
		return -1;
	login->may_make_key = is_in_use;
	if (is_in_use) {
		text_copy(login->made_id, sizeof(login->made_id), json_get_text(record, "id"));
		keeper_tell(login, LOGIN_KEPT, "kept %s, outside the box, for %s", label,
			    kept_is(record, "use", KEPT_SHARED) ? "every project" : "this project");
		return reply_with(grant, record);
	}

	const char *text = arena_printf(
		grant->arena, "%s is not used yet, since this box has %s; %s; then start it again",
		label, other, record_advice(grant->arena, record));

	keeper_tell(login, LOGIN_WAITING, "%s", text);
	return reply_error(grant, 403, "access_denied", text);
}

/* Returns the lock that lets one box at a time refresh, or -1. It ends with its holder. */
static int take_turn(struct grant *grant)
{
	struct keeper *keeper = grant->login->keeper;
	const int64_t give_up_ms = clock_steady_ms() + TURN_PATIENCE_MS;
	AUTO_CLOSE int fd = openat(grant->login->dir_fd, "refresh.lock",
				   O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);

	while (fd < 0 || flock(fd, LOCK_EX | LOCK_NB) < 0) {
		/* The gateway sends nothing until it has its answer, so anything is its end. */
		if (errno != EWOULDBLOCK || clock_steady_ms() > give_up_ms ||
		    keeper_wait(keeper, keeper->request->channels.calls_fd, POLLIN,
				clock_steady_ms() + TURN_RETRY_MS)) {
			error_set(&grant->err, "it did not get its turn to refresh");
			return give_up(grant);
		}
	}
	return take_fd(&fd);
}

/*
 * An answer with a refresh token and no access token is odd, and either refresh token may be the
 * good one. The old one stays as a spare, and the two change places at each refusal.
 */
static bool update_record(struct grant *grant, struct json_object *record, bool is_granted)
{
	struct json_object *tokens = json_get(record, "tokens");
	AUTO_JSON struct json_object *sent = json_object_get(json_get(tokens, "refresh_token"));
	struct json_object *spare = json_get(record, "spare");

	if (is_granted && record_absorb(grant->login->login, record, grant->answer.fields)) {
		json_object_object_del(record, "spare");
		/* The claims of a login that was moved out of a home are believed only now. */
		if (!json_get(record, "account"))
			record_note_account(grant->login, record, grant->answer.fields,
					    json_get_text(grant->request, "client_id"));
		return true;
	}
	if (!is_granted && spare)
		json_set(tokens, "refresh_token", json_object_get(spare));
	if (!json_object_equal(sent, json_get(tokens, "refresh_token")))
		json_set(record, "spare", json_object_get(sent));
	return false;
}

/* Meanwhile the user may have removed or replaced the record, which then stays so. */
static int keep_refreshed(struct grant *grant, const char *id, bool is_granted)
{
	AUTO_KEPT struct kept_logins kept = KEPT_NONE;
	struct json_object *record;

	if (kept_open(grant->login->dir_fd, grant->name, true, &kept, &grant->err) < 0)
		return -1;
	record = kept_with_id(&kept, id);

	bool is_usable = record && update_record(grant, record, is_granted);

	if (kept_save(grant->login->dir_fd, grant->name, &kept, &grant->err) < 0)
		return -1;
	if (is_usable) {
		keeper_tell(grant->login, LOGIN_REFRESHED, "by this box");
		(void)reply_with(grant, record);
	} else if (is_granted) {
		(void)give_up_on_answer(grant);
	}
	return 0;
}

static int refresh_at_server(struct grant *grant, struct json_object *record)
{
	AUTO_JSON struct json_object *fields = json_new_object();

	json_object_object_foreach(grant->request, field, value)
		if (text_in_words(field, REFRESH_FIELDS))
			json_set(fields, field, json_object_get(value));
	json_set_text(fields, "refresh_token",
		      token_in(json_get(record, "tokens"), "refresh_token"));

	bool is_granted = ask_for_tokens(grant, fields, record) == 0;

	if (!is_granted && !(json_get(record, "spare") && grant->answer.status / 100 == 4))
		return -1;
	/* We have the only copy of the new token, so a full disk is worth waiting for. */
	for (int i = 0; keep_refreshed(grant, json_get_text(record, "id"), is_granted) < 0; i++) {
		if (i == 0 || i == SAVE_TRIES)
			(void)give_up(grant);
		if (i == SAVE_TRIES)
			return -1;
		(void)keeper_wait(grant->login->keeper, -1, 0, clock_steady_ms() + SAVE_RETRY_MS);
	}
	return 0;
}

static int refresh(struct grant *grant)
{
	struct keeping_login *login = grant->login;
	const char *given = json_get_text(grant->request, "refresh_token");

	if (!given ||
	    !text_ends_with(given, login_mark(grant->arena, login->login, "refresh_token")))
		return refuse(grant, 400, "invalid_grant",
			      "that refresh token is not the kept login's placeholder");

	AUTO_CLOSE int turn_fd = take_turn(grant);
	AUTO_KEPT struct kept_logins kept = KEPT_NONE;

	if (turn_fd < 0 || open_kept(grant, true, &kept) < 0)
		return -1;

	struct json_object *record = records_in_use(login, &kept);
	int64_t version_ms = record_version_ms(record);

	if (!token_in(json_get(record, "tokens"), "refresh_token"))
		return refuse(grant, 400, "invalid_grant", "no login is kept; log in again");
	if ((version_ms != login->heard_ms || version_ms > grant->call->asked_ms) &&
	    record_is_fresh(record)) {
		keeper_tell(login, LOGIN_REFRESHED, "already, by another request");
		return reply_with(grant, record);
	}
	/* No token is spent unless the next one can be written. */
	if (save_kept(grant, &kept) < 0)
		return -1;
	close_fd(&kept.lock_fd);
	return refresh_at_server(grant, record);
}

/* Some logins end by making an API key. At any other time, that is a box making keys at will. */
static int make_key(struct grant *grant)
{
	struct keeping_login *login = grant->login;
	const struct rules *urls = &login->login->key_endpoints;
	AUTO_KEPT struct kept_logins before = KEPT_NONE;
	AUTO_KEPT struct kept_logins after = KEPT_NONE;

	if (open_kept(grant, false, &before) < 0)
		return -1;

	struct json_object *record = records_in_use(login, &before);
	const char *id = json_get_text(record, "id");
	const char *token = token_in(json_get(record, "tokens"), "access_token");

	if (!login->may_make_key || !token || grant->call->route.index >= urls->count)
		return refuse(grant, 403, "access_denied", "a key is made only as part of a login");
	login->may_make_key = false;
	if (ask_server(grant,
		       (struct post){
			       urls->items[grant->call->route.index].text, grant->call->body,
			       .authorization = arena_printf(grant->arena, "Bearer %s", token) },
		       record) < 0 ||
	    open_kept(grant, true, &after) < 0)
		return -1;
	record = records_in_use(login, &after);
	if (!kept_is(record, "id", id))
		return refuse(grant, 403, "access_denied", "the login has been replaced");
	(void)record_absorb(login->login, record, grant->answer.fields);
	return save_kept(grant, &after) < 0 ? -1 : reply_with(grant, record);
}

/* The agent then forgets its placeholders. To revoke the token would log every project out. */
static void log_out(struct grant *grant)
{
	keeper_tell(grant->login, LOGIN_LOGOUT,
		    "only this box is logged out; `agentbox logins --remove %s` logs all out",
		    grant->name);
	grant->reply->status = 200;
	text_copy(grant->reply->body, sizeof(grant->reply->body), "{}");
}

static int serve_tokens(struct grant *grant)
{
	const char *type = json_get_text(grant->request, "grant_type");

	if (!type || json_get(grant->request, "_method"))
		return refuse(
			grant, 400, "invalid_request",
			"the request is not JSON or a form of up to 3 KiB with one grant_type");
	if (text_equal(type, "refresh_token"))
		return refresh(grant);
	if (text_in_words(type, LOGIN_GRANTS))
		return log_in(grant);
	return refuse(grant, 400, "unsupported_grant_type",
		      "only a login by a code, and its refreshes, are passed on");
}

void grant_serve(struct keeping_login *login, const struct keeper_call *call, int server_fd,
		 struct keeper_reply *reply)
{
	AUTO_ARENA struct arena arena = { 0 };
	AUTO_JSON struct json_object *request = fields_parse(
		&arena, (struct bytes){ (char *)call->body, strlen(call->body) }, call->is_form);
	struct grant grant = { &arena,	  login,   login->login->name, call,
			       server_fd, request, .reply = reply };

	/* Each has filled the reply in, whatever it returns. */
	if (call->route.kind == ROUTE_LOGOUT)
		log_out(&grant);
	else if (call->route.kind == ROUTE_KEY)
		(void)make_key(&grant);
	else
		(void)serve_tokens(&grant);
	json_object_put(grant.answer.fields);
}
