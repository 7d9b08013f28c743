/*
 * The resolver looks one allowed host up. Only getaddrinfo() answers as it would outside the box,
 * with a VPN, mDNS or /etc/hosts; and it needs the host's files, which the gateway must not have.
 */
#include <ifaddrs.h>
#include <netdb.h>
#include <resolv.h>
#include <signal.h>
#include <sys/mman.h>

#include "base/message.h"
#include "base/process.h"
#include "base/text.h"
#include "confine/confine.h"
#include "net/dns/lookup.h"
#include "net/dns/records.h"
#include "policy/reach.h"

/* A name whose real addresses are public, and which no box or allowed host has a say in. */
#define PUBLIC_NAME "example.com."

static bool is_own(const struct ifaddrs *interfaces, const struct address *address)
{
	struct address own;
	uint16_t port;

	for (; interfaces; interfaces = interfaces->ifa_next)
		if (interfaces->ifa_addr &&
		    address_from_socket(interfaces->ifa_addr, &own, &port) &&
		    address_equal(&own, address))
			return true;
	return false;
}

/*
 * Some VPNs answer each name with a stand-in of their own, as the gateway does. Other networks use
 * that range for real machines. A name that is known to be public tells the two apart.
 */
static bool vpn_gives_stand_ins(void)
{
	const struct addrinfo hints = { .ai_family = AF_INET, .ai_socktype = SOCK_STREAM };
	struct addrinfo *found;
	struct address address;
	uint16_t port;

	return getaddrinfo(PUBLIC_NAME, NULL, &hints, &found) == 0 &&
	       address_from_socket(found->ai_addr, &address, &port) &&
	       address_classify(&address) == ADDRESS_STAND_IN;
}

static bool has_stand_in(const struct lookup_answer *answer)
{
	for (size_t i = 0; i < answer->count; i++)
		if (address_classify(&answer->found[i].address) == ADDRESS_STAND_IN)
			return true;
	return false;
}

/* Returns why there is no answer, or "". The process ends next, so nothing is freed. */
static const char *resolve(struct lookup_answer *answer)
{
	const struct addrinfo hints = { .ai_socktype = SOCK_STREAM };
	struct ifaddrs *interfaces;
	struct addrinfo *found;
	uint16_t port;

	if (getifaddrs(&interfaces) < 0)
		return "this machine's own addresses cannot be listed";

	int result = getaddrinfo(answer->host, NULL, &hints, &found);

	if (result != 0)
		return result == EAI_SYSTEM ? strerror(errno) : gai_strerror(result);
	for (; found && answer->count < LOOKUP_MAX_ADDRESSES; found = found->ai_next) {
		struct address *address = &answer->found[answer->count].address;

		if (address_from_socket(found->ai_addr, address, &port))
			answer->found[answer->count++].is_own = is_own(interfaces, address);
	}
	if (!host_is_address(answer->host) && has_stand_in(answer))
		answer->is_behind_vpn = vpn_gives_stand_ins();
	return "";
}

/* Notes in `answer` an address of the host's that is not public. False if it has no address. */
static bool note_private_address(const char *host, struct lookup_answer *answer)
{
	struct lookup_answer own = { 0 };

	text_copy(own.host, sizeof(own.host), host);
	resolve(&own);
	for (size_t i = 0; i < own.count; i++) {
		if (lookup_is_public(&own, i))
			continue;
		answer->found[0] = own.found[i];
		answer->count = 1;
	}
	return own.count > 0;
}

static bool must_be_public(const struct policy *policy, const char *host)
{
	struct reach reach = reach_name(policy, host);

	return reach.verdict == REACH_ALLOWED && !reach.private;
}

/*
 * Records describe a private network if their targets lead into one, or if their own name does. For
 * a name without addresses, the nearest one above it counts. Only allowed names are looked up.
 */
static void look_for_private_addresses(const struct policy *policy, const struct strings *targets,
				       struct lookup_answer *answer)
{
	const char *name = lookup_subject(answer->host, answer->type);

	if (!must_be_public(policy, name))
		return;
	while (!note_private_address(name, answer) && (name = strchr(name, '.')) &&
	       strchr(++name, '.') && must_be_public(policy, name))
		continue;
	ARRAY_EACH(target, targets)
		if (!answer->count && must_be_public(policy, *target))
			note_private_address(*target, answer);
}

/* The C library writes the query, so nothing of the box's is in it but the name and the type. */
static const char *fetch_records(const struct policy *policy, struct lookup_answer *answer,
				 int *records_fd)
{
	AUTO_ARENA struct arena arena = { 0 };
	char *reply = arena_alloc(&arena, NS_MAXMSG);
	int length = res_query(answer->host, ns_c_in, (int)answer->type, (uint8_t *)reply,
			       NS_MAXMSG);
	struct dns_records records = { 0 };
	struct strings targets = { 0 };

	if (length < 0 || length > NS_MAXMSG) {
		answer->has_no_such_name = h_errno == HOST_NOT_FOUND;
		return answer->has_no_such_name || h_errno == NO_DATA ?
			       "" :
			       "no name server gave a usable answer";
	}

	const char *fault = dns_read_records(&arena, (struct bytes){ reply, (size_t)length },
					     answer->type, &records, &targets);

	if (fault)
		return fault;
	look_for_private_addresses(policy, &targets, answer);
	answer->record_count = records.count;
	if ((*records_fd = memfd_create("records", MFD_CLOEXEC)) < 0 ||
	    io_write_all(*records_fd, buffer_front(&records.wire), buffer_length(&records.wire)) <
		    0 ||
	    lseek(*records_fd, 0, SEEK_SET) < 0)
		return strerror(errno);
	return "";
}

struct resolver_job {
	const struct policy *policy;
	const struct lookup_request *request;
	int gateway_fd;
};

static int run_resolver(int channel_fd, void *context, struct error *err)
{
	const struct resolver_job *job = context;
	struct lookup_answer answer = { .type = job->request->type };
	const char *failure = err->text;
	int records_fd = -1;

	(void)channel_fd;
	if (process_reset_signals() < 0)
		return -1;
	alarm(LOOKUP_TIMEOUT_SECONDS);
	text_copy(answer.host, sizeof(answer.host), job->request->host);
	if (confine_drop_privileges(err) == 0 && worker_load_filter(ROLE_RESOLVER, err) == 0)
		failure = answer.type == LOOKUP_ADDRESSES ?
				  resolve(&answer) :
				  fetch_records(job->policy, &answer, &records_fd);
	text_copy(answer.failure, sizeof(answer.failure), failure);
	return message_send(job->gateway_fd, records_fd < 0 ? GATEWAY_ANSWER : GATEWAY_RECORDS,
			    &answer, sizeof(answer), records_fd);
}

int resolver_start(const struct policy *policy, const struct lookup_request *request,
		   int gateway_fd, struct worker *out, struct error *err)
{
	return worker_start(
		&(struct worker_job){ ROLE_RESOLVER, run_resolver,
				      &(struct resolver_job){ policy, request, gateway_fd },
				      WORKER_KEEPS(gateway_fd) },
		out, err);
}
