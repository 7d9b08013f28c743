/* The proxies that the gateway dials through, from the policy or from the caller's variables. */
#pragma once

#include "base/io.h"
#include "policy/keys.h"

enum proxy_use { PROXY_FOR_TLS, PROXY_FOR_HTTP, PROXY_FOR_OTHER, PROXY_USES };
enum proxy_protocol { PROXY_HTTP, PROXY_SOCKS4, PROXY_SOCKS5 };

struct proxy_server {
	char host[HOST_SIZE]; /* "" if there is none */
	uint16_t port;
	enum proxy_protocol protocol;
	bool wants_address; /* is told a host's address, and not its name */
	struct bytes user, password;
	const char *credentials; /* the two for Basic authentication; NULL if there are none */
	const char *source;	 /* for people */
};

struct proxy {
	struct proxy_server servers[PROXY_USES];
	struct strings exceptions;
};

/* Leaves the password out of setting->text, which is what gets printed. */
int value_proxy(const struct value_context *context, struct setting *setting);

int proxy_choose(struct arena *arena, const struct policy *policy, struct proxy *out,
		 struct error *err);

/* NULL if the host is dialled directly. */
const struct proxy_server *proxy_for(const struct proxy *proxy, enum proxy_use use,
				     const char *host, uint16_t port);

/* Does plain HTTP for the host go to an HTTP proxy, as requests with whole URLs? */
bool proxy_takes_urls(const struct proxy *proxy, const char *host, uint16_t port);

bool proxy_is_at(const struct proxy *proxy, const char *host);
