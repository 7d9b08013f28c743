/*
 * Checks the host name that a client asks for through a tunnel. Many sites share an address, and
 * tell clients apart only by that name, so it has to be the allowed one. Runs in the gateway, on
 * what the box sent. TLS is checked once, at its hello. Plain HTTP is checked at each request, so
 * the framing of every body is followed in order to find the next head.
 */
#include "net/tunnel/name_check.h"

#include <ctype.h>

#include "base/text.h"
#include "policy/reach.h"
#include "policy/terms.h"

static enum check_action pass(struct name_verdict *out, uint64_t length)
{
	out->length = length;
	return CHECK_PASS;
}

static enum check_action refuse(struct name_verdict *out, enum cause cause, const char *detail)
{
	out->cause = cause;
	text_copy(out->detail, sizeof(out->detail), detail);
	return CHECK_REFUSE;
}

static enum check_action wait_or_refuse(struct name_verdict *out, enum parse_result result,
					size_t length, const char *fault)
{
	if (result == PARSE_BAD)
		return refuse(out, CAUSE_UNREADABLE, fault);
	if (length >= OPENING_MAX_BYTES)
		return refuse(out, CAUSE_UNREADABLE,
			      "a TLS hello or an HTTP head of more than 64 KiB");
	return CHECK_WAIT;
}

/* A client that was allowed to dial an address may ask it for any name that has no terms. */
static bool may_ask_for(const struct name_check *check, const char *name)
{
	char canonical[HOST_SIZE];

	if (!host_canonical(name, canonical))
		return false;
	struct terms terms = terms_for(check->policy, canonical, check->port);

	return text_equal(canonical, check->host) ||
	       (host_is_address(check->host) && !terms_bind(&terms) &&
		reach_endpoint(check->policy, canonical, check->port).verdict == REACH_ALLOWED);
}

static enum check_action check_hello(struct name_verdict *out, const struct name_check *check,
				     const uint8_t *data, size_t length)
{
	char name[HOST_SIZE];
	enum parse_result result = hello_server_name(data, length, name);

	if (result != PARSE_DONE)
		return wait_or_refuse(out, result, length, "a malformed TLS hello");
	if (!name[0] && !host_is_address(check->host))
		return refuse(out, CAUSE_UNREADABLE, "a TLS hello without a server name");
	return !name[0] || may_ask_for(check, name) ? pass(out, CHECK_EVERYTHING) :
						      refuse(out, CAUSE_OTHER_NAME, name);
}

static enum check_action check_head(struct name_verdict *out, struct name_check *check,
				    uint8_t *data, size_t length)
{
	static const char unknown_header[] = { 'X', '-', 'N', 'o', '-', 'H', '2' };
	AUTO_ARENA struct arena arena = { 0 };
	struct request_head request;
	enum parse_result result = request_head_parse(&arena, data, length, &request);

	check->state = CHECK_HEAD;
	if (result != PARSE_DONE)
		return wait_or_refuse(out, result, length, request.fault);
	if (request.host[0] && !may_ask_for(check, request.host))
		return refuse(out, CAUSE_OTHER_NAME, request.host);
	if (request.target_host[0] && !may_ask_for(check, request.target_host))
		return refuse(out, CAUSE_OTHER_NAME, request.target_host);
	/* Hosts could not be checked in HTTP/2, so the header that offers it is renamed. */
	if (request.h2c_offset)
		memcpy(data + request.h2c_offset, unknown_header, sizeof(unknown_header));
	check->chunks = (struct body){ BODY_CHUNK_SIZE, 0 };
	if (request.chunked)
		check->state = CHECK_CHUNKS;
	/* Only for the first request is it sure that the server's next bytes are its answer. */
	else if (request.upgrades && !check->has_requests)
		check->state = CHECK_UPGRADING;
	check->has_requests = true;
	return pass(out, request.head.length + request.body_length);
}

static enum check_action check_chunks(struct name_verdict *out, struct name_check *check,
				      const uint8_t *data, size_t length)
{
	struct body *chunks = &check->chunks;
	size_t line_length = 0;
	bool is_size = chunks->state == BODY_CHUNK_SIZE;
	enum parse_result result = body_read_line(chunks, data, length, &line_length);

	/* The line passes as it is, and a server that knows no escapes would read on past its end.
	 */
	if (result == PARSE_DONE && is_size && memmem(data, line_length, "\\\"", 2))
		result = PARSE_BAD;
	if (result != PARSE_DONE)
		return wait_or_refuse(out, result, length, "a malformed chunk of an HTTP request");
	if (chunks->state == BODY_ENDED)
		check->state = CHECK_HEAD;
	if (chunks->state != BODY_CHUNK_DATA)
		return pass(out, line_length);
	chunks->state = BODY_CHUNK_END;
	return pass(out, line_length + chunks->left);
}

static bool starts_with(const uint8_t *data, size_t length, const char *prefix)
{
	return length >= strlen(prefix) && memcmp(data, prefix, strlen(prefix)) == 0;
}

static bool has_at(const uint8_t *line, size_t length, size_t at, const char *word)
{
	return length - at >= strlen(word) &&
	       strncasecmp((const char *)line + at, word, strlen(word)) == 0;
}

/* Could these bytes be the start of a request's method? */
static bool could_begin_request(const uint8_t *data, size_t length)
{
	size_t at = 0;

	while (at < length && data[at] && strchr(HTTP_TOKEN_CHARACTERS, data[at]))
		at++;
	return at == length || (at > 0 && isspace(data[at]));
}

/*
 * Would even a forgiving server take this whole line for a request? The version is the third word;
 * or the last, where a server takes spaces in a target.
 */
static bool resembles_request(const uint8_t *line, size_t length)
{
	bool is_get = has_at(line, length, 0, "GET ");
	bool ends_with_version = false;
	size_t words = 1;

	for (size_t i = 1; i < length; i++) {
		if (isspace(line[i - 1]) && !isspace(line[i])) {
			ends_with_version = has_at(line, length, i, "HTTP/");
			if (++words <= 3 && ends_with_version)
				return true;
		}
		/* HTTP/0.9 has no version, and some servers still take a host from its target. */
		if (is_get && has_at(line, length, i, "://"))
			return true;
	}
	return ends_with_version;
}

static enum check_action check_first_line(struct name_verdict *out, struct name_check *check,
					  uint8_t *data, size_t length)
{
	bool is_web_port = check->port == 80 || check->port == 443;
	size_t start = 0;

	while (start < length && isspace(data[start]))
		start++;

	const uint8_t *end = memchr(data + start, '\n', length - start);
	bool could_be_http = could_begin_request(data + start, length - start);

	if (!end && could_be_http) {
		/* HTTP servers wait for the line's end, so other protocols' bytes may go on. */
		if (is_web_port)
			return wait_or_refuse(out, PARSE_INCOMPLETE, length, NULL);
		if (length < OPENING_MAX_BYTES) {
			out->length = length;
			return CHECK_WAIT;
		}
		return start == length || memchr(data, ' ', 32) ?
			       wait_or_refuse(out, PARSE_INCOMPLETE, length, NULL) :
			       pass(out, CHECK_EVERYTHING);
	}
	if (starts_with(data, length, "PRI * HTTP/2.0\r\n") && host_is_address(check->host))
		return pass(out, CHECK_EVERYTHING);
	if (could_be_http && resembles_request(data + start, (size_t)(end - data) - start))
		return check_head(out, check, data, length);
	if (is_web_port && !starts_with(data, length, "SSH-2.0-"))
		return refuse(out, CAUSE_UNREADABLE, "something that is not TLS, HTTP or ssh");
	return pass(out, CHECK_EVERYTHING);
}

static enum check_action check_next(struct name_verdict *out, struct name_check *check,
				    uint8_t *data, size_t length)
{
	if (check->state == CHECK_UPGRADING)
		return CHECK_WAIT;
	if (check->state == CHECK_HEAD)
		return check_head(out, check, data, length);
	if (check->state == CHECK_CHUNKS)
		return check_chunks(out, check, data, length);
	/* Any kind of TLS record: a server may skip an alert to get to the hello behind it. */
	if (length == 0 || data[0] < 20 || data[0] > 24 || (length > 1 && data[1] != 3))
		return check_first_line(out, check, data, length);
	return check_hello(out, check, data, length);
}

struct name_verdict name_check_next(struct name_check *check, uint8_t *data, size_t length)
{
	struct name_verdict verdict = { 0 };

	verdict.action = check_next(&verdict, check, data, length);
	return verdict;
}

bool name_check_reply(struct name_check *check, const uint8_t *data, size_t length)
{
	check->state = CHECK_HEAD;
	return starts_with(data, length, "HTTP/1.1 101");
}
