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

struct branch_question {
	struct listing listing;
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
	const char *tip = table_get(&session->exchange.branch_question->listing.tips, ref);

	return !*tip ||
	       ledger_has(session->gateway, LEDGER_LASTING, branch_fact(session, ref, tip));
}

static const char *ownership_fault(struct session *session, const struct push_update *update)
{
	const struct branch_question *question = session->exchange.branch_question;
	const char *default_ref = question->listing.default_ref;
	const char *head_id = question->listing.head_id;
	const char *tip = table_get(&question->listing.tips, update->ref);

	if (question->fault)
		return question->fault;
	if (default_ref && strcasecmp(default_ref, update->ref) == 0)
		return OWNERSHIP_DEFAULT;
	if (!default_ref && head_id && text_equal(head_id, tip))
		return "it is at the server's HEAD, so it may be the default "
		       "branch" OWNERSHIP_ADVICE;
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
	if (!fault && exchange->branch_question &&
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
	const struct branch_question *question = session->exchange.branch_question;

	ARRAY_EACH(update, &session->exchange.commands) {
		gateway_report(session->gateway, judge_update(session, update));
		if (question && !question->fault && is_new_or_boxes(session, update->ref))
			ledger_add(session->gateway, LEDGER_LASTING,
				   branch_fact(session, update->ref, update->new_id));
	}
}

static bool take_listing(struct session *session, struct bytes piece)
{
	struct exchange *exchange = &session->exchange;

	buffer_add(&exchange->undecided, piece.data, piece.length);
	return listing_read(&exchange->arena, &exchange->branch_question->listing,
			    &exchange->undecided);
}

static void conclude(struct session *session, bool is_answered);

/* A server of version 2 answers the first request with its capabilities alone. */
static void ask_server(struct session *session, struct listing *listing)
{
	struct arena *arena = &session->exchange.arena;
	const char *target = session->exchange.verdict.target;
	const char *path = text_trimmed(arena, target, strcspn(target, "?"), "/");
	const char *slash = strrchr(path, '/');
	struct inquiry inquiry = { .target = "info/refs?service=git-upload-pack",
				   .headers = "Git-Protocol: version=2\r\n",
				   .take = take_listing,
				   .conclude = conclude };
	AUTO_BUFFER struct buffer body = { 0 };

	if (listing->is_version_2) {
		listing_write_request(listing, &body);
		inquiry.target = "git-upload-pack";
		inquiry.headers = "Git-Protocol: version=2\r\n"
				  "Content-Type: application/x-git-upload-pack-request\r\n";
		inquiry.body = buffer_text(arena, &body);
	}
	inquiry.target = arena_printf(arena, "/%.*s%s", slash ? (int)(slash + 1 - path) : 0, path,
				      inquiry.target);
	listing->is_version_2 = listing->is_whole = false;
	inquiry_start(session, inquiry);
}

static void conclude(struct session *session, bool is_answered)
{
	struct exchange *exchange = &session->exchange;
	struct branch_question *question = exchange->branch_question;
	int status = exchange->inquiry.status;

	buffer_free(&exchange->undecided);
	is_answered &= question->listing.is_whole;
	if (is_answered && question->listing.is_version_2 && !exchange->inquiry.body) {
		ask_server(session, &question->listing);
		return;
	}
	if (status == 401 && !head_get(&exchange->arena, &exchange->request, "authorization")) {
		answer_push_with_challenge(session);
		return;
	}
	if (status && status != 200)
		question->fault = arena_printf(&exchange->arena,
					       "the server answers %d when asked for its branches",
					       status);
	else if (!is_answered || question->listing.is_version_2)
		question->fault = "the server gave no list of its branches";
	if (!refuses_any(session)) {
		allow_all(session);
		forward_send(session);
	}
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
	exchange->branch_question = arena_alloc(&exchange->arena, sizeof(struct branch_question));

	struct listing *listing = &exchange->branch_question->listing;

	ARRAY_EACH(update, &exchange->commands)
		table_put(&exchange->arena, &listing->tips, update->ref, (void *)"");
	ask_server(session, listing);
	return PARSE_INCOMPLETE;
}
