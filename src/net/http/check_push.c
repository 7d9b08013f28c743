/*
 * Judges the refs of a push. Runs in the gateway. Under `own_branches` the box's word for a
 * branch's state counts for nothing: the push is held while the gateway asks the server for its
 * refs, as git would, on the same connection. Each old id must be the listed one, so the server
 * itself refuses the push if a branch moves after that.
 */
#include "base/text.h"
#include "net/http/ledger.h"
#include "net/http/listing.h"
#include "net/http/session.h"
#include "net/ownership.h"

struct inquiry {
	struct listing listing;
	bool has_asked_for_refs, has_head, ends_connection;
	struct body body;
	const char *fault; /* why there is no listing */
};

static const char *branch_fact(struct session *session, const char *ref, const char *id)
{
	return arena_printf(&session->exchange.arena, OWNED_BRANCH, session->host,
			    session->exchange.verdict.repo.loose, ref, id);
}

/* A branch stays a box's only while its tip is one that a box pushed there. */
static bool is_new_or_boxes(struct session *session, const char *ref)
{
	const char *tip = table_get(&session->exchange.inquiry->listing.tips, ref);

	return !*tip ||
	       ledger_has(session->gateway, LEDGER_LASTING, branch_fact(session, ref, tip));
}

static const char *ownership_fault(struct session *session, const struct push_update *update)
{
	const struct inquiry *inquiry = session->exchange.inquiry;
	const char *default_ref = inquiry->listing.default_ref;
	const char *tip = table_get(&inquiry->listing.tips, update->ref);

	if (inquiry->fault)
		return inquiry->fault;
	if (default_ref && strcasecmp(default_ref, update->ref) == 0)
		return OWNERSHIP_DEFAULT;
	if (!is_new_or_boxes(session, update->ref) &&
	    !checkout_is_of(&session->gateway->request->ownership->checkout,
			    session->exchange.verdict.repo.loose, update->ref))
		return OWNERSHIP_FOREIGN;
	if (*tip ? !text_equal(tip, update->old_id) : !text_made_of(update->old_id, "0"))
		return "it is not where the push says it is; fetch, and push again";
	return NULL;
}

static struct decision judge_update(struct session *session, const struct push_update *update)
{
	struct exchange *exchange = &session->exchange;
	struct ruling ruling;
	const char *fault = request_judge_ref(&exchange->arena, &session->terms,
					      exchange->verdict.repo, update->ref, &ruling);

	if (!fault && update->deletes) {
		fault = "no rule can allow deleting a ref";
		ruling.rule = session->terms.restriction;
	}
	if (!fault && exchange->inquiry &&
	    !terms_name_ref(&session->terms, exchange->verdict.repo, update->ref))
		fault = ownership_fault(session, update);

	struct decision decision = answer_decision(session, fault ? CAUSE_RULED : CAUSE_ALLOWED,
						   ruling.rule, fault ? fault : "");

	decision.subject = SUBJECT_PUSH;
	text_copy(decision.ref, sizeof(decision.ref), update->ref);
	return decision;
}

/* One refused ref stops the whole push, so the other refs are then not logged as allowed. */
static bool refuses_any(struct session *session)
{
	struct push *push = &session->exchange.commands;
	bool is_refused = false;

	ARRAY_EACH(update, push) {
		struct decision decision = judge_update(session, update);

		if (!decision_refuses(&decision))
			continue;
		is_refused = true;
		update->refusal = decision_explain(&session->exchange.arena, session->terms.policy,
						   &decision);
		gateway_report(session->gateway, decision);
	}
	if (is_refused)
		answer_push(session, push);
	return is_refused;
}

/* A new tip is recorded beforehand, so that a box that is ended mid-push keeps its branch. */
static void allow_all(struct session *session)
{
	const struct inquiry *inquiry = session->exchange.inquiry;

	ARRAY_EACH(update, &session->exchange.commands) {
		gateway_report(session->gateway, judge_update(session, update));
		if (inquiry && !inquiry->fault && is_new_or_boxes(session, update->ref))
			ledger_add(session->gateway, LEDGER_LASTING,
				   branch_fact(session, update->ref, update->new_id));
	}
}

static void ask_server(struct session *session)
{
	struct exchange *exchange = &session->exchange;
	struct inquiry *inquiry = exchange->inquiry;
	const char *target = exchange->verdict.target;
	const char *path = text_trimmed(&exchange->arena, target, strcspn(target, "?"), "/");
	const char *slash = strrchr(path, '/');
	bool for_refs = inquiry->has_asked_for_refs;
	struct buffer *out = &session->server.out;
	AUTO_BUFFER struct buffer body = { 0 };

	if (for_refs)
		listing_write_request(&inquiry->listing, &body);
	forward_write_own_head(
		session, for_refs ? "POST" : "GET",
		arena_printf(&exchange->arena, "/%.*s%s", slash ? (int)(slash + 1 - path) : 0, path,
			     for_refs ? "git-upload-pack" : "info/refs?service=git-upload-pack"));
	if (for_refs)
		buffer_printf(out,
			      "Content-Type: application/x-git-upload-pack-request\r\n"
			      "Content-Length: %zu\r\n",
			      buffer_length(&body));
	buffer_printf(out, "Git-Protocol: version=2\r\nAccept-Encoding: identity\r\n\r\n%.*s",
		      (int)buffer_length(&body), buffer_front(&body));
	inquiry->has_head = inquiry->listing.is_version_2 = inquiry->listing.is_whole = false;
	session_dial(session);
}

enum parse_result check_push(struct session *session)
{
	struct exchange *exchange = &session->exchange;

	if (refuses_any(session))
		return PARSE_BAD;
	if (!session->terms.has_own_branches || !exchange->commands.count) {
		allow_all(session);
		return PARSE_DONE;
	}
	exchange->inquiry = arena_alloc(&exchange->arena, sizeof(*exchange->inquiry));
	ARRAY_EACH(update, &exchange->commands)
		table_put(&exchange->arena, &exchange->inquiry->listing.tips, update->ref,
			  (void *)"");
	exchange->sending = SEND_PAUSED;
	ask_server(session);
	return PARSE_INCOMPLETE;
}

static enum parse_result read_head(struct session *session, struct inquiry *inquiry)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct response response = { 0 };
	enum parse_result result = respond_parse_head(&arena, session, &response);

	if (result != PARSE_DONE)
		return session->server.has_ended ? PARSE_BAD : result;

	const char *connection = head_get(&arena, &response.head, "connection");

	buffer_drop(&session->server.in, response.head.length);
	inquiry->has_head = true;
	inquiry->body = response.body;
	inquiry->ends_connection = (connection && strcasestr(connection, "close")) ||
				   !text_equal(response.head.words[0], "HTTP/1.1");
	if (response.status != 200)
		inquiry->fault = arena_printf(&session->exchange.arena,
					      "the server answers %d when asked for its branches",
					      response.status);
	return inquiry->fault ? PARSE_BAD : PARSE_DONE;
}

static enum parse_result read_answer(struct session *session, struct inquiry *inquiry)
{
	struct exchange *exchange = &session->exchange;
	enum parse_result result = inquiry->has_head ? PARSE_DONE : read_head(session, inquiry);
	struct bytes piece;

	while (result == PARSE_DONE &&
	       (result = body_next(&inquiry->body, &session->server.in, session->server.has_ended,
				   &piece)) == PARSE_DONE) {
		if (!piece.length)
			return inquiry->listing.is_whole ? PARSE_DONE : PARSE_BAD;
		buffer_add(&exchange->undecided, piece.data, piece.length);
		if (!listing_read(&exchange->arena, &inquiry->listing, &exchange->undecided))
			return PARSE_BAD;
	}
	return result;
}

bool check_push_step(struct session *session)
{
	struct inquiry *inquiry = session->exchange.inquiry;
	size_t waiting = buffer_length(&session->server.in);
	/* A server may close a kept connection just as a request goes out. */
	bool was_stale = session->has_response && !inquiry->has_head && !waiting;
	enum parse_result result = read_answer(session, inquiry);

	if (result == PARSE_INCOMPLETE)
		return waiting != buffer_length(&session->server.in);
	buffer_free(&session->exchange.undecided);
	if (result == PARSE_BAD || inquiry->ends_connection || session->server.has_ended ||
	    buffer_length(&session->server.in))
		session_hang_up(session);
	if (was_stale || (result == PARSE_DONE && inquiry->listing.is_version_2 &&
			  !inquiry->has_asked_for_refs)) {
		inquiry->has_asked_for_refs |= !was_stale;
		ask_server(session);
		return true;
	}
	if ((result == PARSE_BAD || inquiry->listing.is_version_2) && !inquiry->fault)
		inquiry->fault = "the server gave no list of its branches";
	if (!refuses_any(session)) {
		allow_all(session);
		forward_send(session);
	}
	return true;
}
