/* A name server's reply. What is copied from it must read the same again, and name only hosts. */
#include "fuzz.h"

#include "net/dns/records.h"

static void read_twice(struct arena *arena, struct bytes input, uint32_t type)
{
	static const uint8_t query[] = "id\1\0\0\1\0\0\0\0\0\0\1a\4test\0\0\x21\0\1";
	struct dns_records first = { 0 };
	struct dns_records second = { 0 };
	struct strings targets = { 0 };
	AUTO_BUFFER struct buffer reply = { 0 };
	char host[HOST_SIZE];

	if (!dns_read_records(arena, input, type, &first, &targets)) {
		REQUIRE(buffer_length(&first.wire) <= LOOKUP_MAX_RECORD_BYTES);
		ARRAY_EACH(target, &targets)
			REQUIRE(host_canonical(*target, host) && text_equal(*target, host));
		dns_write_reply(&reply, query, sizeof(query) - 1, DNS_FOUND, &first, UINT16_MAX);
		REQUIRE(!dns_read_records(arena, buffer_bytes(&reply), type, &second, &targets));
		REQUIRE(fuzz_same(buffer_bytes(&first.wire), buffer_bytes(&second.wire)));
	}
	buffer_free(&first.wire);
	buffer_free(&second.wire);
}

void fuzz(struct arena *arena, struct bytes input)
{
	input.data = (char *)fuzz_exact(arena, input);
	read_twice(arena, input, LOOKUP_SRV);
	read_twice(arena, input, LOOKUP_TXT);
}
