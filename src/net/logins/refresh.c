/*
 * Refreshes a kept login. Runs in the keeper. A refresh token works once, so the boxes take turns,
 * and one that has not heard of the last refresh is given its result.
 */
#include <sys/file.h>

#include "base/clock.h"
#include "base/text.h"
#include "net/logins/grant.h"

/* Not "scope", by which one box could narrow the login of all. */
#define REFRESH_FIELDS "grant_type client_id client_secret"

enum { TURN_PATIENCE_MS = 150 * 1000, TURN_RETRY_MS = 20, SAVE_TRIES = 60, SAVE_RETRY_MS = 1000 };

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
			return grant_give_up(grant);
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
		(void)grant_reply_with(grant, record);
	} else if (is_granted) {
		(void)grant_give_up_on_answer(grant);
	}
	return 0;
}

static int refresh_at_server(struct grant *grant, struct json_object *record)
{
	AUTO_JSON struct json_object *fields = fields_pick(grant->request, REFRESH_FIELDS);

	json_set_text(fields, "refresh_token",
		      token_in(json_get(record, "tokens"), "refresh_token"));

	bool is_granted = grant_ask_for_tokens(grant, fields, record) == 0;

	if (!is_granted && !(json_get(record, "spare") && grant->answer.status / 100 == 4))
		return -1;
	/* We have the only copy of the new token, so a full disk is worth waiting for. */
	for (int i = 0; keep_refreshed(grant, json_get_text(record, "id"), is_granted) < 0; i++) {
		if (i == 0 || i == SAVE_TRIES)
			(void)grant_give_up(grant);
		if (i == SAVE_TRIES)
			return -1;
		(void)keeper_wait(grant->login->keeper, -1, 0, clock_steady_ms() + SAVE_RETRY_MS);
	}
	return 0;
}

int grant_refresh(struct grant *grant)
{
	struct keeping_login *login = grant->login;
	const char *given = json_get_text(grant->request, "refresh_token");

	if (!given ||
	    !text_ends_with(given, login_mark(grant->arena, login->login, "refresh_token")))
		return grant_refuse(grant, 400, "invalid_grant",
				    "that refresh token is not the kept login's placeholder");

	AUTO_CLOSE int turn_fd = take_turn(grant);
	AUTO_KEPT struct kept_logins kept = KEPT_NONE;

	if (turn_fd < 0 || grant_open_kept(grant, true, &kept) < 0)
		return -1;

	struct json_object *record = records_in_use(login, &kept);
	int64_t version_ms = record_version_ms(record);

	if (!token_in(json_get(record, "tokens"), "refresh_token"))
		return grant_refuse(grant, 400, "invalid_grant", "no login is kept; log in again");
	if ((version_ms != login->heard_ms || version_ms > grant->call->asked_ms) &&
	    record_is_fresh(record)) {
		keeper_tell(login, LOGIN_REFRESHED, "already, by another request");
		return grant_reply_with(grant, record);
	}
	/* No token is spent unless the next one can be written. */
	if (grant_save_kept(grant, &kept) < 0)
		return -1;
	close_fd(&kept.lock_fd);
	return refresh_at_server(grant, record);
}
