/* The gateway's readers of DNS, TLS and HTTP. */
#include "unit.h"

#include "base/io.h"
#include "net/dns/message.h"
#include "net/dns/names.h"
#include "net/tunnel/name_check.h"
#include "policy/policy.h"

#define BYTES(literal) ((struct bytes){ literal, sizeof(literal) - 1 })
#define QUERY "id\1\0\0\1\0\0\0\0\0\0\1a\4test\0\0\1\0\1"
#define HELLO_START "\3\3rrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrr\0\0\2\x13\1\1\0"
#define SERVER_NAME "\0\0\0\x0b\0\x09\0\0\6a.test"
#define HELLO "\x16\3\1\0\x3e\1\0\0\x3a" HELLO_START "\0\x0f" SERVER_NAME
#define REQUEST \
	"POST / HTTP/1.1\r\nHost: a.test\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nx\r\n0\r\n\r\n"

/* Of exactly that size, so that the sanitizer sees any read past it. */
static uint8_t *exact_copy(struct bytes bytes)
{
	return memcpy(must_have(malloc(bytes.length + !bytes.length)), bytes.data, bytes.length);
}

TEST(a_query_gets_its_address)
{
	static const char reply[] = "id\x85\x80\0\1\0\1\0\0\0\0\1a\4test\0\0\1\0\1"
				    "\xc0\x0c\0\1\0\1\0\0\0\x3c\0\4\xc6\x12\0\1";
	const uint8_t packet[] = QUERY;
	const struct address address = address_from_v4(0xc6120001);
	struct dns_records records = { 0 };
	AUTO_BUFFER struct buffer out = { 0 };
	struct dns_query query;

	assert_true(dns_parse_query(packet, sizeof(QUERY) - 1, &query));
	assert_string_equal(query.name, "a.test");
	dns_add_address(&records, &address);
	dns_write_reply(&out, packet, query.length, DNS_FOUND, &records, DNS_MAX_BYTES);
	buffer_free(&records.wire);
	assert_int_equal(buffer_length(&out), sizeof(reply) - 1);
	assert_memory_equal(out.data, reply, sizeof(reply) - 1);
	assert_false(dns_parse_query((const uint8_t *)reply, sizeof(reply) - 1, &query));
}

TEST(a_dot_inside_a_label_does_not_make_an_allowed_name)
{
	static const uint8_t packet[] = "id\1\0\0\1\0\0\0\0\0\0\6a.test\0\0\1\0\1";
	struct dns_query query;

	assert_true(dns_parse_query(packet, sizeof(packet) - 1, &query));
	assert_string_equal(query.name, "a?test");
}

TEST(a_forgotten_address_never_leads_to_another_name)
{
	static struct names names;
	uint32_t first = names_address_of(&names, "first");
	char name[16];

	assert_int_equal(names_address_of(&names, "first"), first);
	assert_string_equal(names_find(&names, first), "first");
	assert_null(names_find(&names, first + 1));
	for (int i = 0; i < NAMES_KEPT; i++) {
		text_format(name, sizeof(name), "n%d", i);
		assert_string_equal(names_find(&names, names_address_of(&names, name)), name);
	}
	assert_null(names_find(&names, first));
}

TEST(a_hello_is_incomplete_until_its_last_byte)
{
	struct bytes hello = BYTES(HELLO);
	char name[HOST_SIZE];

	for (size_t length = 0; length <= hello.length; length++) {
		AUTO_FREE uint8_t *data = exact_copy((struct bytes){ hello.data, length });

		assert_int_equal(hello_server_name(data, length, name),
				 length == hello.length ? PARSE_DONE : PARSE_INCOMPLETE);
	}
	assert_string_equal(name, "a.test");
}

TEST(a_hello_with_two_names_is_refused)
{
	static const uint8_t hello[] = "\x16\3\1\0\x4d\1\0\0\x49" HELLO_START
				       "\0\x1e" SERVER_NAME SERVER_NAME;
	char name[HOST_SIZE];

	assert_int_equal(hello_server_name(hello, sizeof(hello) - 1, name), PARSE_BAD);
}

TEST(a_body_length_that_servers_could_read_two_ways_is_refused)
{
	static const char *const fields[] = {
		"Content-Length: 1\r\nContent-Length: 1",
		"Content-Length: +1",
		"Content-Length: 1, 1",
		"Content-Length: 18446744073709551616",
		"Content-Length : 1",
		"Transfer-Encoding: gzip, chunked",
		"Transfer-Encoding: chunked\r\nContent-Length: 0",
		"X: a\rContent-Length: 1",
	};
	AUTO_ARENA struct arena arena = { 0 };
	struct request_head head;

	for (size_t i = 0; i <= COUNT_OF(fields); i++) {
		const char *text = arena_printf(&arena, "POST / HTTP/1.1\r\nHost: a\r\n%s\r\n\r\n",
						i < COUNT_OF(fields) ? fields[i] :
								       "content-length:\t7 ");

		assert_int_equal(
			request_head_parse(&arena, (const uint8_t *)text, strlen(text), &head),
			i < COUNT_OF(fields) ? PARSE_BAD : PARSE_DONE);
	}
	assert_int_equal(head.body_length, 7);
}

/* How many bytes the name check lets through to a.test. */
static size_t passed(uint8_t *data, size_t length, uint16_t port)
{
	static const struct policy no_rules;
	struct name_check check = { .policy = &no_rules, .host = "a.test", .port = port };

	for (size_t at = 0; at < length;) {
		struct name_verdict verdict = name_check_next(&check, data + at, length - at);

		if (verdict.action != CHECK_PASS)
			return at;
		at += verdict.length < length - at ? verdict.length : length - at;
	}
	return length;
}

TEST(other_protocols_pass_but_not_on_the_web_ports)
{
	const struct bytes others[] = { BYTES("\0\0\0\x08\x04\xd2\x16\x2f"),
					BYTES("*1\r\n$4\r\nPING\r\n"), BYTES("get key\r\n"),
					BYTES("EHLO box\r\n") };

	for (size_t i = 0; i < COUNT_OF(others); i++) {
		AUTO_FREE uint8_t *data = exact_copy(others[i]);

		assert_int_equal(passed(data, others[i].length, 5432), others[i].length);
		assert_int_equal(passed(data, others[i].length, 443), 0);
	}
}

TEST(damaged_traffic_passes_only_with_the_allowed_name_in_it)
{
	const struct bytes samples[] = { BYTES(HELLO), BYTES(REQUEST), BYTES(QUERY) };
	uint64_t seed = 7;
	int whole = 0;

	for (int round = 0; round < 200000; round++) {
		struct bytes sample = PICK(&seed, samples);
		struct dns_query query;

		sample.length -= roll(&seed, 4) ? 0 : roll(&seed, sample.length);

		AUTO_FREE uint8_t *data = exact_copy(sample);

		for (size_t count = 1 + roll(&seed, 2); count > 0; count--) {
			size_t at = roll(&seed, sample.length);

			data[at] = (uint8_t)roll(&seed, 256);
		}
		if (dns_parse_query(data, sample.length, &query))
			assert_true(query.length <= sample.length);
		if (passed(data, sample.length, 443) == 0)
			continue;
		whole++;
		for (size_t i = 0; i < sample.length; i++)
			data[i] |= data[i] >= 'A' && data[i] <= 'Z' ? 0x20 : 0;
		assert_non_null(memmem(data, sample.length, "a.test", strlen("a.test")));
	}
	assert_true(whole > 2000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_query_gets_its_address),
		cmocka_unit_test(a_dot_inside_a_label_does_not_make_an_allowed_name),
		cmocka_unit_test(a_forgotten_address_never_leads_to_another_name),
		cmocka_unit_test(a_hello_is_incomplete_until_its_last_byte),
		cmocka_unit_test(a_hello_with_two_names_is_refused),
		cmocka_unit_test(a_body_length_that_servers_could_read_two_ways_is_refused),
		cmocka_unit_test(other_protocols_pass_but_not_on_the_web_ports),
		cmocka_unit_test(damaged_traffic_passes_only_with_the_allowed_name_in_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
