/* Decides which kept record a run uses, and what becomes of a new login. Runs in the keeper. */
#include <inttypes.h>
#include <sys/random.h>

#include "base/text.h"
#include "net/logins/state.h"

struct json_object *records_find(const struct keeping_login *login, const struct kept_logins *kept,
				 const char *use)
{
	struct json_object *record;

	for (size_t i = 0; (record = kept_at(kept, i)); i++)
		if (kept_share_terms(record, login->terms) && kept_is(record, "use", use) &&
		    (text_equal(use, KEPT_SHARED) ||
		     kept_is(record, "place", login->keeper->place)))
			break;
	return record;
}

struct json_object *records_in_use(const struct keeping_login *login,
				   const struct kept_logins *kept)
{
	struct json_object *own = records_find(login, kept, KEPT_PROJECT);

	return own ? own : records_find(login, kept, KEPT_SHARED);
}

struct json_object *record_new(const struct keeping_login *login)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct json_object *record = json_new_object();
	uint32_t id = 0;

	/* The user agrees to a record by its id, so a box must not be able to make that again. */
	must_have(getrandom(&id, sizeof(id), 0) == sizeof(id) ? record : NULL);
	json_set_text(record, "id", arena_printf(&arena, "%08" PRIx32, id));
	json_set_text(record, "place", login->keeper->place);
	json_set_text(record, "hosts", rules_describe(&arena, &login->login->hosts));
	json_object_object_foreach(login->terms, key, value)
		json_set(record, key, json_object_get(value));
	json_set(record, "tokens", json_new_object());
	json_set(record, "facts", json_new_object());
	return record;
}

/* A login through another OAuth client has other rights, so it counts as another account. */
void record_note_account(const struct keeping_login *login, struct json_object *record,
			 struct json_object *answer, const char *client_id)
{
	AUTO_ARENA struct arena arena = { 0 };
	const struct login *policy = login->login;
	AUTO_JSON struct json_object *alone = record_new(login);
	struct json_object *facts = json_get(alone, "facts");

	/* The record's own facts may be from a home, and the answer has real tokens. */
	(void)record_absorb(policy, alone, answer);

	AUTO_JSON struct json_object *parts = json_new_array();
	AUTO_JSON struct json_object *label = policy->label.text ?
						      fields_find(facts, policy->label.text) :
						      NULL;
	bool is_known = false;

	json_append(parts, json_new_text(client_id));
	ARRAY_EACH(path, &policy->account)
		is_known |= json_append(parts, fields_find(facts, path->text)) != NULL;
	if (is_known)
		json_set_text(record, "account", json_render(&arena, parts, JSON_ONE_LINE));
	if (label)
		json_set_text(record, "label",
			      arena_printf(&arena, "%.100s", json_object_get_string(label)));
}

const char *record_advice(struct arena *arena, const struct json_object *record)
{
	const char *id = json_get_text(record, "id");

	return arena_printf(arena,
			    "if it is yours, run `agentbox logins --share %s` to use it in every "
			    "project, or `agentbox logins --keep %s` for this one",
			    id, id);
}

/*
 * Until its first refresh, a login from a home has only the account that its files claimed. Whoever
 * could forge that could also have replaced its tokens.
 */
static bool has_same_account(const struct login *login, const struct json_object *kept,
			     const struct json_object *record)
{
	bool is_known = false;

	if (!json_get(kept, "moved") || json_get(kept, "account"))
		return kept_is(kept, "account", json_get_text(record, "account"));
	ARRAY_EACH(path, &login->account) {
		AUTO_JSON struct json_object *claimed = fields_find(json_get(kept, "facts"),
								    path->text);
		AUTO_JSON struct json_object *told = fields_find(json_get(record, "facts"),
								 path->text);

		if (!json_object_equal(claimed, told))
			return false;
		is_known |= told != NULL;
	}
	return is_known;
}

/*
 * A box can log in to an attacker's account, and so have the user's work sent there. So a login
 * takes effect unasked only if it is of the same account as before, or the run has no other
 * credential that it would displace.
 */
struct json_object *records_admit(struct keeping_login *login, struct kept_logins *kept,
				  struct json_object *record)
{
	struct json_object *shared = records_find(login, kept, KEPT_SHARED);
	struct json_object *own = records_find(login, kept, KEPT_PROJECT);

	if (has_same_account(login->login, own, record)) {
		kept_put(kept, record, KEPT_PROJECT);
	} else if (has_same_account(login->login, shared, record) ||
		   (!own && !shared && !login->run->has_key)) {
		kept_drop(kept, own);
		kept_put(kept, record, KEPT_SHARED);
	} else {
		kept_put(kept, record, KEPT_WAITING);
		return NULL;
	}
	return record;
}
