/* Where a rule was written. */
#include "policy/origin.h"

#include <stdarg.h>

const char *origin_text(struct arena *arena, const struct origin *origin)
{
	if (origin->line == 0)
		return origin->file;
	return arena_printf(arena, "%s:%u:%u", origin->file, origin->line, origin->column);
}

void error_locate(struct error *err, const struct origin *origin)
{
	AUTO_ARENA struct arena arena = { 0 };

	error_prepend(err, "%s: ", origin_text(&arena, origin));
}

void error_set_at(struct error *err, const struct origin *origin, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	error_set_from(err, format, arguments);
	va_end(arguments);
	error_locate(err, origin);
}
