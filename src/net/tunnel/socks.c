/* SOCKS 5 (RFC 1928 and 1929), 4 and 4a. Runs in the gateway, on what a proxy answers. */
#include "net/tunnel/socks.h"

#include "base/address.h"
#include "base/cleanup.h"
#include "base/text.h"

#define MALFORMED "its answer is not SOCKS"
#define WRONG_LOGIN "put the right user and password in its URL"

enum { CONNECT = 1, NO_LOGIN = 0, PASSWORD_LOGIN = 2, NO_METHOD = 0xff, LOGIN_VERSION = 1 };
enum { BY_IPV4 = 1, BY_NAME = 3, BY_IPV6 = 4 };
enum { V4_ANSWER_BYTES = 8, V4_GRANTED = 90, V4_LAST_CODE = 93, V5_FIXED_BYTES = 6 };

static const char *const refusals[] = {
	NULL,
	"it reports a general failure",
	"its rules do not allow the connection",
	"it cannot reach the network",
	"it cannot reach the host",
	"the host refused it",
	"it timed out",
	"it does not support CONNECT",
	"it does not support that kind of address",
};

static void add_counted(struct buffer *out, const char *data, size_t length)
{
	buffer_add_number(out, length, 1);
	buffer_add(out, data, length);
}

static const char *request_v4(struct socks *socks, struct buffer *out)
{
	const char *user = socks->server->credentials ? socks->server->user.data : "";
	struct address address = address_from_v4(1); /* 0.0.0.1 says that a name follows */
	bool is_name = !host_is_address(socks->host);

	if (!is_name && !(address_parse(socks->host, &address) && address_is_v4(&address)))
		return "SOCKS 4 has no IPv6";
	buffer_add(out, (const uint8_t[]){ 4, CONNECT }, 2);
	buffer_add_number(out, socks->port, 2);
	buffer_add_number(out, address_to_v4(&address), 4);
	buffer_add(out, user, strlen(user) + 1);
	buffer_add(out, socks->host, is_name ? strlen(socks->host) + 1 : 0);
	socks->stage = SOCKS_CONNECTING;
	return NULL;
}

static const char *request_v5(struct socks *socks, struct buffer *out)
{
	struct address address;

	buffer_add(out, (const uint8_t[]){ 5, CONNECT, 0 }, 3);
	if (!address_parse(socks->host, &address)) {
		buffer_add_number(out, BY_NAME, 1);
		add_counted(out, socks->host, strlen(socks->host));
	} else if (address_is_v4(&address)) {
		buffer_add_number(out, BY_IPV4, 1);
		buffer_add_number(out, address_to_v4(&address), 4);
	} else {
		buffer_add_number(out, BY_IPV6, 1);
		buffer_add(out, address.bytes, sizeof(address.bytes));
	}
	buffer_add_number(out, socks->port, 2);
	socks->stage = SOCKS_CONNECTING;
	return NULL;
}

const char *socks_begin(struct socks *socks, struct buffer *out)
{
	static const char methods[] = { NO_LOGIN, PASSWORD_LOGIN };

	if (socks->server->protocol == PROXY_SOCKS4)
		return request_v4(socks, out);
	buffer_add_number(out, 5, 1);
	add_counted(out, methods, socks->server->credentials ? 2 : 1);
	socks->stage = SOCKS_GREETED;
	return NULL;
}

/* A refusal, and an unknown kind of address, count as whole as soon as they show. */
static size_t v5_answer_bytes(const uint8_t *answer, size_t length)
{
	if (length < 2 || answer[0] != 5 || answer[1] != 0)
		return 2;
	if (length < 5)
		return 5;
	if (answer[3] == BY_NAME)
		return V5_FIXED_BYTES + 1U + answer[4];
	if (answer[3] == BY_IPV4)
		return V5_FIXED_BYTES + 4;
	return answer[3] == BY_IPV6 ? V5_FIXED_BYTES + 16 : 5;
}

size_t socks_missing(const struct socks *socks, struct bytes answer)
{
	if (socks->server->protocol == PROXY_SOCKS4)
		return V4_ANSWER_BYTES - answer.length;
	if (socks->stage != SOCKS_CONNECTING)
		return 2 - answer.length;
	return v5_answer_bytes((const uint8_t *)answer.data, answer.length) - answer.length;
}

static const char *hear_method(struct socks *socks, uint8_t method, struct buffer *out)
{
	const struct proxy_server *server = socks->server;

	if (method == NO_LOGIN)
		return request_v5(socks, out);
	if (method != PASSWORD_LOGIN && method != NO_METHOD)
		return MALFORMED;
	if (method == NO_METHOD || !server->credentials)
		return "it wants a login; " WRONG_LOGIN;
	buffer_add_number(out, LOGIN_VERSION, 1);
	add_counted(out, server->user.data, server->user.length);
	add_counted(out, server->password.data, server->password.length);
	socks->stage = SOCKS_LOGGING_IN;
	return NULL;
}

const char *socks_hear(struct socks *socks, struct bytes answer, struct buffer *out)
{
	uint8_t version = (uint8_t)answer.data[0];
	uint8_t code = (uint8_t)answer.data[1];

	/* Servers differ on the version that they give here. */
	if (socks->stage == SOCKS_LOGGING_IN)
		return code ? "it refused the login; " WRONG_LOGIN : request_v5(socks, out);
	if (socks->stage == SOCKS_GREETED)
		return version == 5 ? hear_method(socks, code, out) : MALFORMED;
	socks->stage = SOCKS_CONNECTED;
	if (socks->server->protocol == PROXY_SOCKS4) {
		if (version != 0 || code < V4_GRANTED || code > V4_LAST_CODE)
			return MALFORMED;
		return code == V4_GRANTED ? NULL : "it refused the request";
	}
	if (version != 5 || code >= COUNT_OF(refusals) || (!code && answer.length < V5_FIXED_BYTES))
		return MALFORMED;
	return refusals[code];
}
