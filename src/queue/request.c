/* Reads a request, as any editor may have saved it. */
#include "queue/request.h"

#include <inttypes.h>

#include "base/cleanup.h"
#include "base/text.h"
#include "policy/encoding.h"
#include "policy/terms.h"
#include "policy/values.h"

static int value_count(const struct value_context *context, struct setting *setting)
{
	setting->number = text_made_of(setting->text, TEXT_DIGITS) ?
				  strtoll(setting->text, NULL, 10) :
				  0;
	return setting->number > 0 ?
		       0 :
		       fail(context->err, "\"%s\" is not a number of requests, like 200",
			    setting->text);
}

#define IN_REQUEST(member) offsetof(struct queued_request, member)
#define IN_POLICY(member) offsetof(struct policy, member)

static const struct budget {
	const char *key;
	int (*parse)(const struct value_context *context, struct setting *setting);
	size_t offset, policy_offset; /* the second is 0 if it is no key of `limits` */
} budgets[] = {
	{ "timeout", value_duration, IN_REQUEST(timeout), IN_POLICY(timeout) },
	{ "memory", value_size, IN_REQUEST(memory), IN_POLICY(memory) },
	{ "cpu_time", value_duration, IN_REQUEST(cpu_time), IN_POLICY(cpu_time) },
	{ "tokens", value_tokens, IN_REQUEST(tokens), IN_POLICY(tokens) },
	{ "max_requests", value_count, IN_REQUEST(max_requests), 0 },
};

static struct setting *setting_at(const void *owner, size_t offset)
{
	return (void *)((const char *)owner + offset);
}

static int read_line(struct arena *arena, const char *line, struct origin origin,
		     struct queued_request *request, struct error *err)
{
	size_t length = strcspn(line, ":");
	char *key = text_lower(arena, text_trimmed(arena, line, length, " \t"));

	if (!line[length])
		return fail_at(err, &origin,
			       "a header's line is \"key: value\", like \"timeout: 30m\"");
	for (char *at = key; (at = strpbrk(at, "- "));)
		*at = '_';
	for (const struct budget *budget = budgets; budget < budgets + COUNT_OF(budgets);
	     budget++) {
		struct setting *setting = setting_at(request, budget->offset);
		const char *value = line + length + 1;

		if (!text_equal(key, budget->key))
			continue;
		if (setting->text)
			return fail_at(err, &origin, "\"%s\" is given twice; keep one", key);
		*setting = (struct setting){
			text_trimmed(arena, value, strcspn(value, "#"), " \t\"'"), .origin = origin
		};
		if (budget->parse(&(struct value_context){ arena, NULL, err }, setting) == 0)
			return 0;
		error_locate(err, &origin);
		return -1;
	}
	return fail_at(err, &origin,
		       "unknown key \"%s\"; the keys are timeout, memory, cpu_time, tokens and "
		       "max_requests",
		       key);
}

/* Steps past the header, if there is one. */
static int read_header(struct arena *arena, const char *name, struct queued_request *request,
		       struct error *err)
{
	struct origin origin = { .file = name, .column = 1 };
	const char *at = request->text.data;
	bool is_open = false;

	while (*at) {
		size_t length = strcspn(at, "\n");
		const char *line = text_trimmed(arena, at, length, " \t");
		bool is_rule = text_equal(line, "---");

		at += length + (at[length] == '\n');
		origin.line++;
		if (is_rule && is_open) {
			request->text = (struct bytes){
				(char *)at, request->text.length - (size_t)(at - request->text.data)
			};
			return 0;
		}
		if (*line && !is_rule && !is_open)
			return 0;
		if (*line && !is_rule && *line != '#' &&
		    read_line(arena, line, origin, request, err) < 0)
			return -1;
		is_open |= is_rule;
	}
	return is_open ? fail_at(err, &origin, "the header has no closing \"---\" line") : 0;
}

static void use_line_feeds(struct bytes *text)
{
	size_t kept = 0;

	for (size_t i = 0; i < text->length; i++)
		if (text->data[i] != '\r' || text->data[i + 1] != '\n')
			text->data[kept++] = (char)(text->data[i] == '\r' ? '\n' : text->data[i]);
	text->data[text->length = kept] = '\0';
}

int queued_request_parse(struct arena *arena, const char *name, struct bytes saved,
			 struct queued_request *out, struct error *err)
{
	struct queued_request request = { 0 };

	if (encoding_to_utf8(arena, saved, &(struct origin){ .file = name }, &request.text, err) <
	    0)
		return -1;
	use_line_feeds(&request.text);
	if (read_header(arena, name, &request, err) < 0)
		return -1;
	*out = request;
	return 0;
}

/* The entry has no ports, so it opens nothing; it only sets the host's terms. */
static int count_requests_to(struct arena *arena, const struct setting *most,
			     const struct rule *host, struct policy *policy, struct error *err)
{
	const struct rule *given = terms_for(policy, host_pattern_typical(arena, &host->host),
					     host->host.ports[0].first)
					   .budget;
	struct rule rule = { .text = host->text,
			     .origin = most->origin,
			     .order = policy->rule_count++,
			     .host = host->host,
			     .max_requests = most->number };

	if (given && given->max_requests < most->number)
		return fail_at(err, &most->origin,
			       "max_requests is %s, above the %" PRId64
			       " of the policy's %s; ask for no more than that",
			       most->text, given->max_requests, rule_describe(arena, given));
	rule.host.port_count = 0;
	*ARRAY_ADD(arena, &policy->allow) = rule;
	return 0;
}

static int lower_requests(struct arena *arena, const struct setting *most, struct policy *policy,
			  struct error *err)
{
	if (policy->secrets.count == 0 && policy->logins.count == 0)
		return fail_at(err, &most->origin,
			       "max_requests counts those to hosts with a secret, and the policy "
			       "has none; leave it out");
	ARRAY_EACH(secret, &policy->secrets)
		ARRAY_EACH(host, &secret->hosts)
			if (!host->negated && count_requests_to(arena, most, host, policy, err) < 0)
				return -1;
	ARRAY_EACH(login, &policy->logins)
		ARRAY_EACH(host, &login->hosts)
			if (!host->negated && count_requests_to(arena, most, host, policy, err) < 0)
				return -1;
	return 0;
}

int queued_request_lower(struct arena *arena, const struct queued_request *request,
			 struct policy *policy, struct error *err)
{
	for (const struct budget *budget = budgets; budget->policy_offset; budget++) {
		const struct setting *asked = setting_at(request, budget->offset);
		struct setting *given = setting_at(policy, budget->policy_offset);

		if (asked->text && given->text && asked->number > given->number)
			return fail_at(
				err, &asked->origin,
				"%s is %s, above the policy's %s (%s); ask for no more than that",
				budget->key, asked->text, given->text,
				origin_text(arena, &given->origin));
		if (asked->text)
			*given = *asked;
	}
	return request->max_requests.text ?
		       lower_requests(arena, &request->max_requests, policy, err) :
		       0;
}
