/*
 * What the monitor hears from a gateway, a signer or a keeper that has been taken over. Each part
 * is one message: its type, a byte of flags, the byte that fills it up to its size, and its body.
 */
#include "fuzz.h"

#include <sys/param.h>

#include "base/clock.h"
#include "base/message.h"
#include "monitor/logins.h"
#include "monitor/signing.h"
#include "monitor/traffic.h"
#include "net/logins/keeper.h"
#include "net/secrets/signer.h"

#define POLICY \
	"{\"network\": {\"allow\": [\"a.test\"], \"deny\": [\"b.test\"]}, \"sensitive\": \"s\"}"

enum { FROM_SIGNER = 1, WITH_FD = 2, NOT_FILLED = 4, FROM_KEEPER = 8 };

static struct message sent;

STAND_IN(worker_start);
STAND_IN(lifetime_stop);
STAND_IN(clock_timestamp);

/* So that a seeded run is the same each time. */
void __wrap_clock_timestamp(char out[TIMESTAMP_SIZE])
{
	text_copy(out, TIMESTAMP_SIZE, "now");
}

/* The box has ended, so no browser may be started. */
int __wrap_worker_start(const struct worker_job *job, struct worker *out, struct error *err)
{
	const struct lookup_request *request = (const void *)sent.body;
	char name[HOST_SIZE];

	(void)out;
	REQUIRE(job->role == ROLE_RESOLVER);
	REQUIRE(sent.type == GATEWAY_LOOKUP && host_canonical(sent.body, name));
	REQUIRE(text_equal(lookup_subject(name, request->type), "a.test"));
	return fail(err, "nothing is started");
}

void __wrap_lifetime_stop(struct lifetime *lifetime, enum end_reason reason)
{
	(void)lifetime;
	REQUIRE(reason == END_REQUESTS);
}

static size_t size_of(uint32_t type, uint32_t flags)
{
	static const size_t sizes[] = { [GATEWAY_DECISION] = sizeof(struct decision),
					[GATEWAY_LOOKUP] = sizeof(struct lookup_request),
					[GATEWAY_TOKENS] = sizeof(struct token_count),
					[GATEWAY_URL] = sizeof(struct url_request),
					[GATEWAY_FAILED] = sizeof(struct error) };

	if (flags & FROM_KEEPER)
		return type == KEEPER_FAILED ? sizeof(struct error) : sizeof(struct keeper_news);
	if (flags & FROM_SIGNER)
		return type == SIGNER_FAILED ? sizeof(struct error) : sizeof(struct sign_decision);
	return type < COUNT_OF(sizes) ? sizes[type] : 0;
}

static bool has_had_turn(void *turns)
{
	return (*(int *)turns)++ > 0;
}

static void deliver(struct loop *loop, struct bytes part, int gateway_fd, int signer_fd,
		    int keeper_fd, int any_fd)
{
	struct reader reader = { (const uint8_t *)part.data, part.length, false };

	sent.type = reader_number(&reader, 1);

	uint32_t flags = reader_number(&reader, 1);
	int fd = flags & FROM_SIGNER ? signer_fd : gateway_fd;

	memset(sent.body, (int)reader_number(&reader, 1), sizeof(sent.body));
	reader.left = MIN(reader.left, sizeof(sent.body));
	memcpy(sent.body, reader.next, reader.left);
	/* Once a peer has broken the protocol, it is heard no more. */
	if (message_send(flags & FROM_KEEPER ? keeper_fd : fd, sent.type, sent.body,
			 flags & NOT_FILLED ? reader.left : size_of(sent.type, flags),
			 flags & WITH_FD ? any_fd : -1) < 0)
		return;
	REQUIRE(loop_run(loop, has_had_turn, &(int){ 0 }, 0) == 1);
}

static void check_log(struct arena *arena, int fd)
{
	struct bytes log;

	REQUIRE(lseek(fd, 0, SEEK_SET) == 0 && io_read_all(arena, fd, 1 << 30, &log) == 0);

	struct strings lines = text_split(arena, log.data, "\n");

	ARRAY_EACH(line, &lines) {
		AUTO_JSON struct json_object *event = json_tokener_parse(*line);

		REQUIRE(fuzz_is_harmless(*line) && json_get_text(event, "event"));
	}
}

/* A descriptor that came with a message, and was kept, would be among the first few. */
static int count_open(void)
{
	int count = 0;

	for (int fd = 0; fd < 16; fd++)
		count += fcntl(fd, F_GETFD) >= 0;
	return count;
}

/* A worker with no process behind it. Returns the other end of its channel. */
static int pretend(struct worker *worker)
{
	int ends[2];

	REQUIRE(message_pair(ends) == 0);
	*worker = (struct worker){ 1, -1, ends[0] };
	return ends[1];
}

void fuzz(struct arena *arena, struct bytes input)
{
	struct policy policy = *fuzz_fixed_policy(POLICY);
	const struct plan plan = { .policy = &policy };
	AUTO_CLOSE int log_fd = fuzz_memory_file((struct bytes){ input.data, 0 });
	int open_before = count_open();
	struct loop loop = { 0 };
	struct event_log log = { arena, .audit = { .fd = log_fd, .path = "log" } };
	struct lifetime lifetime = { &loop, &log, .init_fd = -1 };
	struct run_login login = { .login = &(struct login){ .name = "a" } };
	struct traffic traffic = { .log = &log,
				   .lifetime = &lifetime,
				   .policy = &policy,
				   .proxy = &plan.proxy,
				   .used_hosts = &(struct table){ 0 },
				   .browser = { &log, .plan = &plan },
				   .keyring.logins = { &login, 1, 1 },
				   .keeper = { -1, -1 } };
	struct logins logins = { .traffic = &traffic };
	struct signing signing = { &log, NULL, &policy.git_sign, .listener_fd = -1,
				   .agent_fd = -1 };
	int gateway_fd = pretend(&traffic.gateway);
	int signer_fd = pretend(&signing.signer);
	int keeper_fd = pretend(&logins.keeper);

	loop_add(&loop, traffic_watch, &traffic);
	loop_add(&loop, signing_watch, &signing);
	loop_add(&loop, logins_watch, &logins);
	while (input.length)
		deliver(&loop, fuzz_part(arena, &input), gateway_fd, signer_fd, keeper_fd, log_fd);
	summary_print(&traffic.summary, &policy);
	check_log(arena, log_fd);
	loop_close(&loop);
	worker_end(&traffic.gateway);
	worker_end(&signing.signer);
	worker_end(&logins.keeper);
	close_fd(&keeper_fd);
	close_fd(&gateway_fd);
	close_fd(&signer_fd);
	REQUIRE(count_open() == open_before);
}
