/*
 * The box's name server, in the gateway. It answers from the policy, and forwards no query. Only
 * for the SRV and TXT records of an allowed name does a resolver ask, in a query of its own.
 */
#include "net/dns/stub.h"

#include "base/text.h"
#include "net/tunnel/ask.h"
#include "policy/reach.h"

/* Under a wildcard the box chooses a part of the name, which that zone's name server gets to see.
 */
enum { MAX_WILDCARD_NAMES = 32 };

static void reply(struct dns_question *question, enum dns_code code)
{
	AUTO_BUFFER struct buffer out = { 0 };

	dns_write_reply(&out, question->packet, question->query.length, code, &question->records,
			question->most_reply_bytes);
	buffer_free(&question->records.wire);
	question->deliver(question, buffer_bytes(&out));
}

static void on_records(void *context, const struct lookup_answer *answer)
{
	struct dns_question *question = context;
	struct gateway *gateway = question->gateway;
	const char *host = lookup_subject(answer->host, answer->type);
	const struct rule *rule = reach_name(gateway->policy, host).rule;
	char address[INET6_ADDRSTRLEN];

	question->records.count = answer->record_count;
	if (answer->failure[0]) {
		gateway_decide(gateway, CAUSE_UNRESOLVED, rule, answer->host, 0, answer->failure);
		reply(question, DNS_FAILED);
	} else if (answer->count) {
		address_format(&answer->found[0].address, address);
		gateway_decide(gateway, CAUSE_PRIVATE, rule, host, 0, address);
		reply(question, DNS_NO_SUCH_NAME);
	} else {
		reply(question, answer->has_no_such_name ? DNS_NO_SUCH_NAME : DNS_FOUND);
	}
}

/* Why the records of an allowed host are not looked up, or NULL. */
static const char *objection_to_records(struct gateway *gateway, const char *host,
					struct reach reach)
{
	if (reach.rule->host.kind == HOST_ANY && !reach.private && host_is_private_name(host))
		return "\"*\" does not cover the records of a private name";
	if (reach.rule->host.kind != HOST_BELOW || strings_has(&gateway->wildcard_names, host))
		return NULL;
	if (gateway->wildcard_names.count == MAX_WILDCARD_NAMES)
		return "wildcards cover the records of 32 names in a run; allow this one by name";
	strings_add_copy(&gateway->arena, &gateway->wildcard_names, host);
	return NULL;
}

static void ask_for_records(struct dns_question *question, const char *name, struct reach reach)
{
	struct gateway *gateway = question->gateway;
	const char *objection =
		objection_to_records(gateway, lookup_subject(name, question->query.type), reach);

	gateway_decide(gateway, objection ? CAUSE_RULED : CAUSE_ALLOWED, reach.rule, name, 0,
		       objection ? objection : "");
	question->waiter = (struct lookup_waiter){ .answered = on_records,
						   .context = question,
						   .type = question->query.type,
						   .records = &question->records.wire };
	if (objection) {
		reply(question, DNS_NO_SUCH_NAME);
	} else if (!lookup_start(gateway, name, true, &question->waiter)) {
		gateway_decide(gateway, CAUSE_TOO_MANY, NULL, name, 0, "");
		reply(question, DNS_FAILED);
	}
}

/* For any other type, the reply says that the name exists and has no such record. */
static void reply_with_address(struct dns_question *question, struct address address)
{
	uint16_t type = question->query.type;

	if (type == DNS_TYPE_ANY || type == (address_is_v4(&address) ? DNS_TYPE_A : DNS_TYPE_AAAA))
		dns_add_address(&question->records, &address);
	reply(question, DNS_FOUND);
}

/* One lookup is usually two queries, for A and AAAA, and should count once. */
static bool completes_pair(struct gateway *gateway, const struct dns_query *query)
{
	bool second = text_equal(gateway->unpaired_query.name, query->name) &&
		      gateway->unpaired_query.type != query->type;

	text_copy(gateway->unpaired_query.name, HOST_SIZE, second ? "" : query->name);
	gateway->unpaired_query.type = query->type;
	return second;
}

static void refuse(struct dns_question *question, const char *host, struct reach reach)
{
	if (!completes_pair(question->gateway, &question->query))
		gateway_decide(question->gateway,
			       reach.verdict == REACH_DENIED ? CAUSE_DENIED : CAUSE_UNLISTED,
			       reach.rule, host, 0, "");
	reply(question, DNS_NO_SUCH_NAME);
}

static void answer_by_policy(struct dns_question *question, const char *name)
{
	struct gateway *gateway = question->gateway;
	const struct dns_query *query = &question->query;
	const char *host = lookup_subject(name, query->type);
	struct reach reach = reach_name(gateway->policy, host);
	bool wants_records = query->type == LOOKUP_SRV || query->type == LOOKUP_TXT;
	bool is_allowed = reach.verdict == REACH_ALLOWED;

	/* A resolver would not wait for the user. It gets a stand-in; the connection waits. */
	if (!is_allowed && (wants_records || !ask_covers_name(gateway, host))) {
		refuse(question, host, reach);
	} else if (sensitive_refuses(gateway, host, 0)) {
		reply(question, DNS_NO_SUCH_NAME);
	} else if (wants_records) {
		ask_for_records(question, name, reach);
	} else {
		bool is_new = !completes_pair(gateway, query);

		if (is_new && is_allowed)
			gateway_decide(gateway, CAUSE_ALLOWED, reach.rule, host, 0, "");
		else if (is_new)
			ask_note_lookup(gateway, host);
		reply_with_address(question,
				   address_from_v4(names_address_of(&gateway->names, host)));
	}
}

void stub_ask(struct dns_question *question)
{
	struct dns_query *query = &question->query;
	char name[HOST_SIZE];
	char loopback[HOST_SIZE];
	struct address address;

	question->records = (struct dns_records){ 0 };
	if (!dns_parse_query(question->packet, question->length, query)) {
		query->length = DNS_HEADER_BYTES;
		reply(question, DNS_UNSUPPORTED);
	} else if (!host_canonical(query->name, name) || host_is_address(name)) {
		refuse(question, query->name, (struct reach){ .verdict = REACH_UNLISTED });
	} else if (query->type == DNS_TYPE_PTR && text_ends_with(name, ".arpa")) {
		/* Tools ask for an address's name in passing, and no rule could allow it. */
		reply(question, DNS_NO_SUCH_NAME);
	} else if (!host_find_loopback(question->gateway->request->hosts_file,
				       lookup_subject(name, query->type),
				       query->type == DNS_TYPE_AAAA, loopback)) {
		answer_by_policy(question, name);
	} else if (address_parse(loopback, &address)) {
		reply_with_address(question, address);
	} else {
		reply(question, DNS_FOUND);
	}
}
