/*
 * Reads the usage in the answers of Anthropic's, OpenAI's and Google's APIs. Runs in the gateway,
 * on what a server sent. Only the API's own places count, so a model's text cannot pass for usage.
 * Streams repeat running totals, so the largest value of each part holds.
 */
#include "net/http/usage.h"

#include <sys/param.h>

#include "base/text.h"

#define LAST_EVENTS "response.completed response.incomplete response.failed response.done"

/* No answer is so dear, and no sum of such counts overflows. */
enum { MAX_COUNT = 1000000000 };

static const struct {
	const char *names;
	enum usage_part part;
} fields[] = {
	/* Anthropic reports cached tokens beside the input; OpenAI and Google, within it. */
	{ "input_tokens prompt_tokens promptTokenCount", USAGE_INPUT },
	{ "cache_creation_input_tokens", USAGE_CACHE_WRITE },
	{ "cache_read_input_tokens", USAGE_CACHE_READ },
	{ "output_tokens completion_tokens candidatesTokenCount responseTokenCount", USAGE_OUTPUT },
	{ "thoughtsTokenCount", USAGE_THOUGHTS },
	{ "toolUsePromptTokenCount", USAGE_TOOLS },
	{ "total_tokens totalTokenCount", USAGE_TOTAL },
};

static bool note_field(struct usage *usage, const char *name, const char *value)
{
	const char *of_step = text_after(name, "iterations.");
	int64_t count = MIN(strtoll(value, NULL, 10), MAX_COUNT);

	for (size_t i = 0; i < COUNT_OF(fields) && text_made_of(value, TEXT_DIGITS); i++) {
		if (!text_in_words(of_step ? of_step : name, fields[i].names))
			continue;

		int64_t *part = &usage->parts[of_step ? USAGE_ITERATIONS : fields[i].part];

		if (of_step)
			count = usage->event_iterations = MIN(usage->event_iterations + count,
							      MAX_COUNT);
		*part = MAX(*part, count);
		return true;
	}
	return false;
}

void usage_note(struct usage *usage, const char *path, const char *value)
{
	/* OpenAI's events and Google's Code Assist wrap the answer. */
	const char *inner = text_after(path, ".response.") ? path + strlen(".response") : path;
	const char *name;

	if (!value) {
		usage->event_iterations = 0;
	} else if ((name = text_after(path, ".message.usage."))) {
		note_field(usage, name, value);
	} else if ((name = text_after(inner, ".usage.")) && note_field(usage, name, value)) {
		usage->has_report = true;
		usage->has_closing |= usage_total(usage) > 0;
	} else if ((name = text_after(inner, ".usageMetadata."))) {
		usage->has_report |= note_field(usage, name, value);
	} else if (text_equal(inner, ".candidates.finishReason")) {
		usage->has_closing |= !text_equal(value, "null");
	} else if (text_equal(path, ".type")) {
		usage->has_begun |= text_after(value, "response.") != NULL;
		usage->has_stopped |= text_in_words(value, LAST_EVENTS);
		usage->has_error |= text_equal(value, "error");
	}
}

int64_t usage_total(const struct usage *usage)
{
	int64_t sum = 0;

	for (int part = 0; part < USAGE_TOTAL; part++)
		sum += usage->parts[part];
	return MAX(sum, MAX(usage->parts[USAGE_TOTAL], usage->parts[USAGE_ITERATIONS]));
}
