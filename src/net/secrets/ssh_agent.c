/*
 * The ssh-agent protocol. agent_judge() runs in the signer, on what the box sent.
 *
 * An ssh login signs data that starts with the length of a session id. A signature for git starts
 * with "SSHSIG", which as a length is over a gigabyte, so it can never serve as a login.
 */
#include "net/secrets/ssh_agent.h"

#include "base/io.h"
#include "base/text.h"

enum { SSH_AGENT_RSA_SHA2_256 = 2, SSH_AGENT_RSA_SHA2_512 = 4 };

static bool holds(struct reader part, const void *bytes, size_t length)
{
	return !part.failed && part.left == length && memcmp(part.next, bytes, length) == 0;
}

static bool holds_text(struct reader part, const char *text)
{
	return holds(part, text, strlen(text));
}

static enum sign_verdict judge_data(struct reader data, struct sign_decision *out)
{
	if (!holds_text(reader_take(&data, strlen("SSHSIG")), "SSHSIG"))
		return SIGN_OTHER_DATA;

	struct reader namespace = reader_counted(&data, 4);
	struct reader reserved = reader_counted(&data, 4);
	struct reader algorithm = reader_counted(&data, 4);
	struct reader digest = reader_counted(&data, 4);

	if (data.failed || data.left || reserved.left ||
	    !((holds_text(algorithm, "sha256") && digest.left == 32) ||
	      (holds_text(algorithm, "sha512") && digest.left == 64)))
		return SIGN_MALFORMED;
	if (!holds_text(namespace, "git"))
		return SIGN_OTHER_NAMESPACE;
	memcpy(out->digest, digest.next, digest.left);
	out->digest_length = (uint32_t)digest.left;
	return SIGN_ALLOWED;
}

static enum sign_verdict judge_request(struct reader request, const struct ssh_key *key,
				       struct sign_decision *out)
{
	if (reader_number(&request, 1) != SSH_AGENTC_SIGN_REQUEST)
		return request.failed ? SIGN_MALFORMED : SIGN_OTHER_REQUEST;

	struct reader blob = reader_counted(&request, 4);
	struct reader data = reader_counted(&request, 4);
	uint32_t flags = reader_number(&request, 4);

	if (request.failed || request.left ||
	    (flags && flags != SSH_AGENT_RSA_SHA2_256 && flags != SSH_AGENT_RSA_SHA2_512))
		return SIGN_MALFORMED;
	return holds(blob, key->blob, key->length) ? judge_data(data, out) : SIGN_OTHER_KEY;
}

struct sign_decision agent_judge(struct reader request, const struct ssh_key *key)
{
	struct sign_decision decision = { 0 };

	decision.verdict = judge_request(request, key, &decision);
	return decision;
}

bool agent_lists_key(struct reader answer, const struct ssh_key *key)
{
	if (reader_number(&answer, 1) != SSH_AGENT_IDENTITIES_ANSWER)
		return false;
	for (uint32_t count = reader_number(&answer, 4); count && !answer.failed; count--) {
		if (holds(reader_counted(&answer, 4), key->blob, key->length))
			return true;
		reader_counted(&answer, 4); /* its comment */
	}
	return false;
}

static int read_exactly(int fd, uint8_t *into, size_t length)
{
	while (length > 0) {
		ssize_t got = TEMP_FAILURE_RETRY(read(fd, into, length));

		if (got == 0)
			errno = ECONNRESET;
		if (got <= 0)
			return -1;
		into += got;
		length -= (size_t)got;
	}
	return 0;
}

long agent_ask(int agent_fd, const uint8_t *request, size_t length, uint8_t *answer, size_t size)
{
	if (io_write_all(agent_fd, request, length) < 0 || read_exactly(agent_fd, answer, 4) < 0)
		return -1;

	size_t body = reader_number(&(struct reader){ answer, 4, false }, 4);

	if (body == 0 || body > size - 4) {
		errno = EPROTO;
		return -1;
	}
	return read_exactly(agent_fd, answer + 4, body) < 0 ? -1 : (long)body + 4;
}
