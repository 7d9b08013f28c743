/* A request file of the queue's. Its header can lower the policy's limits, and never raise one. */
#include "fuzz.h"

#include "policy/terms.h"
#include "queue/request.h"

#define POLICY                                                                           \
	"{\"limits\": {\"timeout\": \"1h\", \"memory\": \"1G\", \"cpu_time\": \"10m\"}," \
	" \"network\": {\"allow\": [{\"host\": \"a.test\", \"max_requests\": 100}]},"    \
	" \"secrets\": {\"TOKEN\": {\"hosts\": [\"a.test\"]}}}"

static bool is_within(const struct setting *lowered, const struct setting *given)
{
	return lowered->number > 0 && lowered->number <= given->number;
}

void fuzz(struct arena *arena, struct bytes input)
{
	const struct policy *given = fuzz_fixed_policy(POLICY);
	struct policy policy = *given;
	struct queued_request request;
	struct error err;

	input.data = (char *)fuzz_exact(arena, input);
	if (queued_request_parse(arena, "input", input, &request, &err) < 0)
		return;
	REQUIRE(!request.text.data[request.text.length]);
	REQUIRE(!memchr(request.text.data, '\r', request.text.length));
	/* So that an entry is added to a copy. */
	policy.allow.capacity = policy.allow.count;
	if (queued_request_lower(arena, &request, &policy, &err) < 0)
		return;
	REQUIRE(is_within(&policy.timeout, &given->timeout));
	REQUIRE(is_within(&policy.memory, &given->memory));
	REQUIRE(is_within(&policy.cpu_time, &given->cpu_time));

	const struct rule *budget = terms_for(&policy, "a.test", 443).budget;

	REQUIRE(budget && budget->max_requests > 0 && budget->max_requests <= 100);
}
