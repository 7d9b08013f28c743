/* Checks the values of `limits`, and fills in their numbers. */
#include "policy/limits.h"

#include <ctype.h>

#include "base/text.h"

enum { SMALLEST_BYTES = 1 << 20, MOST_CPUS = 4096, MOST_PROCESSES = 4194304 };

/* strtod alone would also take signs, exponents, hexadecimal and "inf". Gives -1 for those. */
static double read_amount(const char *text, const char **rest)
{
	char *end;

	text += strspn(text, " \t");

	double amount = strtod(text, &end);

	*rest = end + strspn(end, " \t");
	return end == text || end != text + strspn(text, TEXT_DIGITS ".") ? -1 : amount;
}

/* As for Docker and systemd, each unit is 1,024 of the one before, however it is spelled. */
static double unit_bytes(struct arena *arena, const char *text)
{
	static const char letters[] = "kmgt";
	struct strings words = text_split(arena, text, " \t");
	const char *unit = words.count ? words.items[0] : "b";
	const char *letter = strchr(letters, tolower((unsigned char)*unit));

	if (words.count > 1)
		return -1;
	if (!letter)
		return strcasecmp(unit, "b") == 0 || strcasecmp(unit, "bytes") == 0 ? 1 : -1;
	unit += 1 + (tolower((unsigned char)unit[1]) == 'i');
	return !*unit || strcasecmp(unit, "b") == 0 ? (double)(1024LL << 10 * (letter - letters)) :
						      -1;
}

int value_size(const struct value_context *context, struct setting *setting)
{
	const char *unit;
	double amount = read_amount(setting->text, &unit);
	double bytes = amount * unit_bytes(context->arena, unit);

	if (amount < 0 || bytes < SMALLEST_BYTES || bytes > 0x1p50)
		return fail(
			context->err,
			"\"%s\" is not a size from 1M to 1024T; write it like 512M, 4G or 1.5GiB",
			setting->text);
	setting->number = (int64_t)bytes;
	return 0;
}

int value_cpus(const struct value_context *context, struct setting *setting)
{
	const char *rest;
	double amount = read_amount(setting->text, &rest);

	if (amount < 0.01 || amount > MOST_CPUS || *rest)
		return fail(context->err, "\"%s\" is not a number of cores, like 2 or 0.5",
			    setting->text);
	setting->number = (int64_t)(amount * CPUS_UNIT);
	return 0;
}

int value_processes(const struct value_context *context, struct setting *setting)
{
	const char *rest;
	double amount = read_amount(setting->text, &rest);

	if (amount < 1 || amount >= MOST_PROCESSES || *rest || amount != (double)(int64_t)amount)
		return fail(context->err, "\"%s\" is not a number of processes, like 512",
			    setting->text);
	setting->number = (int64_t)amount;
	return 0;
}
