/* Host names, and the patterns that policies write for them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/arena.h"

#define HOST_SIZE 256
#define ENDPOINT_SIZE (HOST_SIZE + 8)

enum host_kind { HOST_NAME, HOST_ADDRESS, HOST_BELOW, HOST_ANY };

struct port_range {
	uint16_t first, last;
};

struct host_pattern {
	enum host_kind kind;
	const char *name; /* canonical; for HOST_BELOW, what follows "*." */
	struct port_range ports[2];
	size_t port_count;
};

/* The ports that a host without one stands for: 80 and 443 to allow it, and all to refuse it. */
enum bare_host { BARE_IS_WEB, BARE_IS_EVERY_PORT };

int host_pattern_parse(struct arena *arena, const char *text, enum bare_host bare,
		       struct host_pattern *out, struct error *err);

/* Lower case without a final dot, or an address in its shortest form. False if it is neither. */
bool host_canonical(const char *text, char out[HOST_SIZE]);
bool host_is_address(const char *host);

/* Is it one of the three usual names for a machine's own loopback? */
bool host_is_localhost(const char *host);

/* Is it a name that only a private network can have, such as "printer" or "db.internal"? */
bool host_is_private_name(const char *host);

/*
 * Is the name on the box's own loopback, by `hosts_file` or as one under "localhost"? If so,
 * `address` is its address of the wanted family, or "".
 */
bool host_find_loopback(const char *hosts_file, const char *host, bool wants_ipv6,
			char address[HOST_SIZE]);

/* Splits "HOST", "HOST:PORT" or "[V6]:PORT" in place. *port is NULL if there is none. */
bool host_split(char *text, char **host, char **port);

/* Digits alone, from 1 to 65535. */
bool host_parse_port(const char *text, uint16_t *port);

/* "host:port", with brackets if they are needed. Port 0 is left out. */
void host_endpoint(const char *host, uint16_t port, char out[ENDPOINT_SIZE]);

/* `host` is canonical. */
bool host_pattern_names(const struct host_pattern *pattern, const char *host);
bool host_pattern_has_port(const struct host_pattern *pattern, uint16_t port);

/* A host that `pattern` names and no narrower pattern can: "*" is not a valid label. */
const char *host_pattern_typical(struct arena *arena, const struct host_pattern *pattern);

/* Does `outer` name every host that `inner` does? Ports are not compared. */
bool host_pattern_includes(const struct host_pattern *outer, const struct host_pattern *inner);
