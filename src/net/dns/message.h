/* DNS queries and their replies, as bytes. */
#pragma once

#include "base/address.h"
#include "net/buffer.h"
#include "policy/host.h"

#define DNS_MAX_BYTES 512 /* of a reply over UDP, and of what is read of any query */
#define DNS_HEADER_BYTES 12
#define DNS_CLASS_INTERNET 1

enum { DNS_TYPE_A = 1, DNS_TYPE_PTR = 12, DNS_TYPE_AAAA = 28, DNS_TYPE_ANY = 255 };
enum dns_code { DNS_FOUND = 0, DNS_FAILED = 2, DNS_NO_SUCH_NAME = 3, DNS_UNSUPPORTED = 4 };

struct dns_query {
	char name[HOST_SIZE]; /* a byte that no host name has reads as '?' */
	uint16_t type;
	size_t length; /* of the header and the question */
};

/* Records in their wire format. Each names the question as its owner. */
struct dns_records {
	struct buffer wire;
	uint16_t count;
};

/* Has it a header, and is it no reply? */
bool dns_wants_reply(const uint8_t *packet, size_t length);

/* False for anything but one plain question about the internet class. */
bool dns_parse_query(const uint8_t *packet, size_t length, struct dns_query *out);

void dns_add_record(struct dns_records *records, uint32_t type, const void *data, size_t length);
void dns_add_address(struct dns_records *records, const struct address *address);

/*
 * Adds to `out` the reply to the first `length` bytes of `packet`: a header, with or without its
 * question. A reply of more than `most` bytes is marked as truncated, and has no records.
 */
void dns_write_reply(struct buffer *out, const uint8_t *packet, size_t length, enum dns_code code,
		     const struct dns_records *records, size_t most);
