/* Reads token requests and their answers, and parts the tokens from what a box may see. */
#pragma once

#include "base/json.h"
#include "net/http/push.h"
#include "net/logins/protocol.h"

/* The fields of a JSON object, or of a form. NULL if it is neither, or repeats a field. */
struct json_object *fields_parse(struct arena *arena, struct bytes body, bool is_form);
const char *fields_render(struct arena *arena, struct json_object *fields, bool is_form);

/* A new object with only those fields whose names are among the words. */
struct json_object *fields_pick(struct json_object *fields, const char *names);

/* A new reference to the value at a dotted path, which may lead into a JWT's claims; or NULL. */
struct json_object *fields_find(struct json_object *fields, const char *path);

/* The field's text, if it is a real token that is fit for a header; or NULL. */
const char *token_in(struct json_object *fields, const char *field);

/* Is a token of the record in this text? */
bool token_shows_in(const struct json_object *record, const char *text);

/*
 * Merges an answer into a record: the real tokens into its "tokens"; their placeholders, and the
 * fields that a box may see, into its "facts". Returns whether there was an access token.
 */
bool record_absorb(const struct login *login, struct json_object *record,
		   struct json_object *answer);

/* The answer that a box gets for the record. */
const char *record_answer(struct arena *arena, const struct login *login,
			  const struct json_object *record);

/* When the record's access token was issued. It also tells one such token from the next. */
int64_t record_version_ms(const struct json_object *record);

/* Will the access token last long enough to be worth handing out? */
bool record_is_fresh(const struct json_object *record);

struct endpoint_answer {
	int status;
	struct json_object *fields; /* the caller's to release; NULL if the body cannot be read */
};

/* Reads an HTTP response. `no_more` says that the server has closed. */
enum parse_result endpoint_answer_parse(const struct inflater *zlib, struct bytes received,
					bool no_more, struct endpoint_answer *out);
