/* IP addresses, and which of them are on the public internet. */
#include "base/address.h"

#include <arpa/inet.h>
#include <string.h>

#include "base/cleanup.h"

#define V4(a, b, c, d)                        \
	{                                     \
		[10] = 0xff, 0xff, a, b, c, d \
	}
#define V4_PREFIX(bits) (96 + (bits))

struct range {
	uint8_t first[16];
	unsigned int prefix;
};

/* The first row that holds an address decides. The documentation ranges count as public. */
static const struct {
	struct range range;
	enum address_class class;
} classes[] = {
	{ { V4(0, 0, 0, 0), V4_PREFIX(8) }, ADDRESS_LOOPBACK }, /* Linux dials itself for 0.0.0.0 */
	{ { V4(127, 0, 0, 0), V4_PREFIX(8) }, ADDRESS_LOOPBACK },
	{ { V4(10, 0, 0, 0), V4_PREFIX(8) }, ADDRESS_PRIVATE },
	{ { V4(100, 64, 0, 0), V4_PREFIX(10) }, ADDRESS_PRIVATE },    /* carrier NAT, mesh VPNs */
	{ { V4(168, 63, 129, 16), V4_PREFIX(32) }, ADDRESS_PRIVATE }, /* Azure's host agent */
	{ { V4(169, 254, 0, 0), V4_PREFIX(16) }, ADDRESS_PRIVATE },   /* link-local, metadata */
	{ { V4(172, 16, 0, 0), V4_PREFIX(12) }, ADDRESS_PRIVATE },
	{ { V4(192, 0, 0, 0), V4_PREFIX(24) }, ADDRESS_PRIVATE }, /* protocol assignments */
	{ { V4(192, 168, 0, 0), V4_PREFIX(16) }, ADDRESS_PRIVATE },
	{ { V4(198, 18, 0, 0), V4_PREFIX(15) }, ADDRESS_STAND_IN },
	{ { V4(224, 0, 0, 0), V4_PREFIX(3) }, ADDRESS_PRIVATE }, /* multicast, reserved */
	{ { V4(0, 0, 0, 0), V4_PREFIX(0) }, ADDRESS_PUBLIC },
	{ { { 0 }, 127 }, ADDRESS_LOOPBACK },		   /* :: and ::1 */
	{ { { 0x20, 0x01, 0, 0 }, 32 }, ADDRESS_PRIVATE }, /* Teredo */
	{ { { 0x20 }, 3 }, ADDRESS_PUBLIC },
};

/* IPv6 ranges that lead to the IPv4 address held at an offset. */
static const struct {
	struct range range;
	size_t offset;
} translations[] = {
	{ { { 0x00, 0x64, 0xff, 0x9b }, 96 }, 12 }, /* NAT64 */
	{ { { 0x20, 0x02 }, 16 }, 2 },		    /* 6to4 */
};

static bool in_range(const struct address *address, const struct range *range)
{
	size_t whole = range->prefix / 8;
	unsigned int bits = range->prefix % 8;

	return memcmp(address->bytes, range->first, whole) == 0 &&
	       (bits == 0 || (address->bytes[whole] ^ range->first[whole]) >> (8 - bits) == 0);
}

static struct address from_v4_bytes(const void *bytes)
{
	struct address address = { V4(0, 0, 0, 0) };

	memcpy(address.bytes + 12, bytes, 4);
	return address;
}

bool address_parse(const char *text, struct address *out)
{
	struct in_addr v4;

	if (inet_pton(AF_INET, text, &v4) != 1)
		return inet_pton(AF_INET6, text, out->bytes) == 1;
	*out = from_v4_bytes(&v4);
	return true;
}

void address_format(const struct address *address, char out[INET6_ADDRSTRLEN])
{
	bool v4 = address_is_v4(address);

	if (!inet_ntop(v4 ? AF_INET : AF_INET6, address->bytes + (v4 ? 12 : 0), out,
		       INET6_ADDRSTRLEN))
		out[0] = '\0';
}

bool address_equal(const struct address *left, const struct address *right)
{
	return memcmp(left->bytes, right->bytes, sizeof(left->bytes)) == 0;
}

bool address_is_v4(const struct address *address)
{
	static const struct range mapped = { V4(0, 0, 0, 0), V4_PREFIX(0) };

	return in_range(address, &mapped);
}

struct address address_from_v4(uint32_t number)
{
	uint32_t wire = htonl(number);

	return from_v4_bytes(&wire);
}

uint32_t address_to_v4(const struct address *address)
{
	uint32_t wire;

	memcpy(&wire, address->bytes + 12, sizeof(wire));
	return ntohl(wire);
}

bool address_from_socket(const struct sockaddr *socket_address, struct address *out, uint16_t *port)
{
	union socket_address copy;

	if (socket_address->sa_family == AF_INET) {
		memcpy(&copy, socket_address, sizeof(copy.v4));
		*out = from_v4_bytes(&copy.v4.sin_addr);
		*port = ntohs(copy.v4.sin_port);
		return true;
	}
	if (socket_address->sa_family != AF_INET6)
		return false;
	memcpy(&copy, socket_address, sizeof(copy.v6));
	memcpy(out->bytes, &copy.v6.sin6_addr, sizeof(out->bytes));
	*port = ntohs(copy.v6.sin6_port);
	return true;
}

socklen_t address_to_socket(const struct address *address, uint16_t port, union socket_address *out)
{
	if (address_is_v4(address)) {
		out->v4 = (struct sockaddr_in){ .sin_family = AF_INET, .sin_port = htons(port) };
		memcpy(&out->v4.sin_addr, address->bytes + 12, 4);
		return sizeof(out->v4);
	}
	out->v6 = (struct sockaddr_in6){ .sin6_family = AF_INET6, .sin6_port = htons(port) };
	memcpy(&out->v6.sin6_addr, address->bytes, sizeof(address->bytes));
	return sizeof(out->v6);
}

enum address_class address_classify(const struct address *address)
{
	struct address reached = *address;

	for (size_t i = 0; i < COUNT_OF(translations); i++)
		if (in_range(address, &translations[i].range))
			reached = from_v4_bytes(address->bytes + translations[i].offset);
	for (size_t i = 0; i < COUNT_OF(classes); i++)
		if (in_range(&reached, &classes[i].range))
			return classes[i].class;
	return ADDRESS_PRIVATE;
}
