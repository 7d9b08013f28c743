/* A DNS query. Its reply must repeat the question, and must not itself be taken for a query. */
#include "fuzz.h"

#include <sys/param.h>

#include "net/dns/message.h"

enum { ANSWER_BYTES = 16 };

static void check_reply(const uint8_t *asked, size_t length, enum dns_code code,
			size_t record_count)
{
	const struct address address = address_from_v4(0xc6120001);
	struct dns_records records = { 0 };
	AUTO_BUFFER struct buffer out = { 0 };
	struct dns_query ignored;

	while (records.count < record_count)
		dns_add_address(&records, &address);
	dns_write_reply(&out, asked, length, code, &records, DNS_MAX_BYTES);
	buffer_free(&records.wire);

	const uint8_t *reply = (const uint8_t *)out.data;
	struct reader header = { reply + 4, DNS_HEADER_BYTES - 4, false };

	REQUIRE(out.end <= DNS_MAX_BYTES && memcmp(reply, asked, 2) == 0);
	REQUIRE(reader_number(&header, 2) == (length > DNS_HEADER_BYTES));
	REQUIRE(out.end == length + ANSWER_BYTES * (size_t)reader_number(&header, 2));
	REQUIRE(reader_number(&header, 4) == 0);
	REQUIRE(!memcmp(reply + DNS_HEADER_BYTES, asked + DNS_HEADER_BYTES,
			length - DNS_HEADER_BYTES));
	REQUIRE(!dns_wants_reply(reply, out.end) && !dns_parse_query(reply, out.end, &ignored));
}

void fuzz(struct arena *arena, struct bytes input)
{
	struct dns_query query;

	input.length = MIN(input.length, DNS_MAX_BYTES);

	const uint8_t *packet = fuzz_exact(arena, input);

	if (dns_wants_reply(packet, input.length))
		check_reply(packet, DNS_HEADER_BYTES, DNS_UNSUPPORTED, 0);
	if (!dns_parse_query(packet, input.length, &query))
		return;

	/* The name's first length and its root have no character; nor have the type and class. */
	size_t name_length = strlen(query.name);

	REQUIRE(query.length == DNS_HEADER_BYTES + name_length + (name_length ? 2 : 1) + 4);
	REQUIRE(query.length <= input.length && name_length <= 253);
	REQUIRE(strspn(query.name, TEXT_LETTERS TEXT_DIGITS "-_.?") == name_length);
	check_reply(packet, query.length, DNS_FOUND, packet[0] % 40);
	check_reply(packet, query.length, DNS_NO_SUCH_NAME, 1);
}
