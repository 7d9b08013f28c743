/* IP addresses, and which of them are on the public internet. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

/* An IPv4 address is held as ::ffff:a.b.c.d, so that each address has one form. */
struct address {
	uint8_t bytes[16];
};

union socket_address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

enum address_class { ADDRESS_PUBLIC, ADDRESS_LOOPBACK, ADDRESS_PRIVATE, ADDRESS_STAND_IN };

/* 198.18.0.0/15, set aside for benchmarks: a box gets its addresses for names from here. */
#define STAND_IN_FIRST 0xc6120000U
#define GATEWAY_ADDRESS "198.19.255.253" /* its end of the link to the box */

bool address_parse(const char *text, struct address *out);
void address_format(const struct address *address, char out[INET6_ADDRSTRLEN]);
bool address_equal(const struct address *left, const struct address *right);

/* IPv4 addresses as numbers, in host byte order. */
bool address_is_v4(const struct address *address);
struct address address_from_v4(uint32_t number);
uint32_t address_to_v4(const struct address *address);

bool address_from_socket(const struct sockaddr *socket_address, struct address *out,
			 uint16_t *port);
socklen_t address_to_socket(const struct address *address, uint16_t port,
			    union socket_address *out);

enum address_class address_classify(const struct address *address);
