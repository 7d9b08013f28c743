/* Builds error messages, and prints lines on stderr. */
#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/io.h"
#include "base/text.h"

/* Quoted input can be long, and the cause comes after it: so the middle is what gets cut. */
static void format_message(struct error *err, const char *format, va_list arguments)
	PRINTF_LIKE(2, 0);
static void format_message(struct error *err, const char *format, va_list arguments)
{
	const int half = sizeof(err->text) / 2 - 4;
	AUTO_FREE char *whole = NULL;
	int length = vasprintf(&whole, format, arguments);

	if (length < 0) {
		whole = NULL;
		text_copy(err->text, sizeof(err->text), "out of memory");
	} else if (!text_copy(err->text, sizeof(err->text), whole)) {
		text_format(err->text, sizeof(err->text), "%.*s[...]%s", half, whole,
			    whole + length - half);
	}
}

#define FORMAT_ARGUMENTS(err, format)                   \
	do {                                            \
		va_list arguments;                      \
		va_start(arguments, format);            \
		format_message(err, format, arguments); \
		va_end(arguments);                      \
	} while (0)

void error_set(struct error *err, const char *format, ...)
{
	FORMAT_ARGUMENTS(err, format);
}

void error_set_errno(struct error *err, const char *action, ...)
{
	int cause = errno;
	struct error part;

	FORMAT_ARGUMENTS(&part, action);
	error_set(err, "cannot %s: %s", part.text, strerror(cause));
	errno = cause;
}

void error_prepend(struct error *err, const char *format, ...)
{
	struct error part;

	FORMAT_ARGUMENTS(&part, format);
	error_set(err, "%s%s", part.text, err->text);
}

void error_append(struct error *err, const char *format, ...)
{
	struct error part;

	FORMAT_ARGUMENTS(&part, format);
	error_set(err, "%s%s", err->text, part.text);
}

void say(const char *format, ...)
{
	struct error message;

	FORMAT_ARGUMENTS(&message, format);
	say_whole(message.text);
}

void say_whole(const char *text)
{
	AUTO_ARENA struct arena arena = { 0 };
	const char *line = arena_printf(&arena, "agentbox: %s\n", text_shown(&arena, text));
	/* There is nowhere left to report a broken stderr. */
	(void)io_write_all(STDERR_FILENO, line, strlen(line));
}

void *must_have(void *allocated)
{
	static const char line[] = "agentbox: out of memory\n";

	if (allocated)
		return allocated;
	(void)io_write_all(STDERR_FILENO, line, sizeof(line) - 1);
	_exit(EXIT_AGENTBOX);
}
