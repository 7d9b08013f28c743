/* Host rules, by example and against a model that tries every host and port of a small world. */
#include "unit.h"

#include "policy/reach.h"

TEST(hosts_are_read_as_people_write_them)
{
	static const struct {
		const char *text, *name;
		enum host_kind kind;
		uint16_t first, last;
	} cases[] = {
		{ "Example.COM.:22", "example.com", HOST_NAME, 22, 22 },
		{ " HTTPS://example.com/ ", "example.com", HOST_NAME, 443, 443 },
		{ "http://example.com:8080", "example.com", HOST_NAME, 8080, 8080 },
		{ "*.example.org:1-65535", "example.org", HOST_BELOW, 1, 65535 },
		{ "*:22", "", HOST_ANY, 22, 22 },
		{ "[2001:DB8:0::1]:80", "2001:db8::1", HOST_ADDRESS, 80, 80 },
		{ "[::ffff:203.0.113.7]:80", "203.0.113.7", HOST_ADDRESS, 80, 80 },
	};
	AUTO_ARENA struct arena arena = { 0 };
	struct host_pattern pattern;
	struct error err;

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		assert_int_equal(
			host_pattern_parse(&arena, cases[i].text, BARE_IS_WEB, &pattern, &err), 0);
		assert_string_equal(pattern.name, cases[i].name);
		assert_int_equal(pattern.kind, cases[i].kind);
		assert_int_equal(pattern.ports[0].first, cases[i].first);
		assert_int_equal(pattern.ports[0].last, cases[i].last);
	}
}

TEST(what_is_not_a_host_is_refused)
{
	static const char *const bad[] = { "",
					   ".",
					   "a..b",
					   "a*.b",
					   "*a.b",
					   "*.*.b",
					   "a:",
					   "a:0",
					   "a:9-1",
					   "a:80x",
					   "a b",
					   "a,b",
					   "u@a",
					   "a/b",
					   "10.0.0.0/8",
					   "ftp://a",
					   "[a.b]",
					   "[::1",
					   "*.1.2.3.4",
					   "127.1",
					   "2130706433",
					   "0x7f000001",
					   "b\xc3\xbc.example" };
	AUTO_ARENA struct arena arena = { 0 };
	struct host_pattern pattern;
	struct error err;

	for (size_t i = 0; i < COUNT_OF(bad); i++)
		if (host_pattern_parse(&arena, bad[i], BARE_IS_WEB, &pattern, &err) == 0)
			fail_msg("accepted \"%s\"", bad[i]);
}

static const char *const hosts[] = { "a.t", "x.a.t", "y.x.a.t", "y.a.t", "xa.t", "b.t", "other" };
static const uint16_t ports[] = { 19, 20, 22, 23, 80, 81, 443, 444 };

/* Each spelling, with the hosts or the ports above that it covers, as bits. */
struct part {
	const char *text;
	unsigned int covers;
};
static const struct part names[] = { { "a.t", 0x01 },	  { "X.a.t.", 0x02 }, { "*.a.t", 0x0e },
				     { "*.x.a.t", 0x04 }, { "b.t", 0x20 },    { "*", 0x7f } };
static const struct part ranges[] = {
	{ "", 0x50 }, { ":22", 0x04 }, { ":20-80", 0x1e }, { ":443", 0x40 }
};

struct model {
	unsigned int ports_of[COUNT_OF(hosts)];
};

static const char *random_list(struct arena *arena, uint64_t *seed, size_t most, bool is_allow,
			       bool may_negate, struct model *model)
{
	struct strings entries = { 0 };

	for (size_t count = roll(seed, most + 1); count > 0; count--) {
		struct part name = PICK(seed, names);
		struct part range = PICK(seed, ranges);
		bool negated = may_negate && roll(seed, 4) == 0;
		unsigned int covered = !*range.text && (negated || !is_allow) ? 0xff : range.covers;

		strings_add(arena, &entries,
			    arena_printf(arena, "\"%s%s%s\"", negated ? "!" : "", name.text,
					 range.text));
		for (size_t i = 0; i < COUNT_OF(hosts); i++)
			if (name.covers & 1U << i)
				model->ports_of[i] = negated ? model->ports_of[i] & ~covered :
							       model->ports_of[i] | covered;
	}
	return strings_join(arena, &entries, ",");
}

static void compare_with_model(const struct policy *policy, const struct model *open,
			       const char *text)
{
	for (size_t i = 0; i < COUNT_OF(hosts); i++) {
		unsigned int reached = 0;

		for (size_t j = 0; j < COUNT_OF(ports); j++)
			if (reach_endpoint(policy, hosts[i], ports[j]).verdict == REACH_ALLOWED)
				reached |= 1U << j;
		if (reached != open->ports_of[i] ||
		    (reach_name(policy, hosts[i]).verdict == REACH_ALLOWED) != (reached != 0))
			fail_msg("%s under %s", hosts[i], text);
	}
}

TEST(allow_deny_and_never_agree_with_the_model)
{
	uint64_t seed = 3;
	int refused = 0;

	for (int round = 0; round < 4000; round++) {
		AUTO_ARENA struct arena arena = { 0 };
		struct model open = { 0 };
		struct model denied = { 0 };
		struct model never = { 0 };
		const char *allow = random_list(&arena, &seed, 5, true, true, &open);
		const char *deny = random_list(&arena, &seed, 3, false, true, &denied);
		const char *text = arena_printf(
			&arena,
			"{\"network\": {\"allow\": [%s], \"deny\": [%s]}, \"never\": {\"reach\": "
			"[%s]}}",
			allow, deny, random_list(&arena, &seed, 1, false, false, &never));
		bool breaks_never = false;
		struct policy policy;

		for (size_t i = 0; i < COUNT_OF(hosts); i++) {
			open.ports_of[i] &= ~denied.ports_of[i];
			breaks_never |= (open.ports_of[i] & never.ports_of[i]) != 0;
		}
		if ((load_policy(&arena, text, &policy) < 0) != breaks_never)
			fail_msg("never is misjudged in %s", text);
		if (!breaks_never)
			compare_with_model(&policy, &open, text);
		refused += breaks_never;
	}
	assert_in_range(refused, 200, 3800);
}

TEST(private_lasts_until_the_host_is_taken_out)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct policy policy;

	assert_int_equal(
		load_policy(&arena,
			    "{\"network\": {\"allow\": [{\"host\": \"*.t\", \"private\": true}, "
			    "\"a.t\", \"!b.t\", \"b.t\"]}}",
			    &policy),
		0);
	assert_true(reach_endpoint(&policy, "a.t", 80).private);
	assert_false(reach_endpoint(&policy, "b.t", 80).private);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(hosts_are_read_as_people_write_them),
		cmocka_unit_test(what_is_not_a_host_is_refused),
		cmocka_unit_test(allow_deny_and_never_agree_with_the_model),
		cmocka_unit_test(private_lasts_until_the_host_is_taken_out),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
