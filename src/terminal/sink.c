/* A buffer that grows. */
#include "terminal/sink.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/io.h"

void sink_add(struct sink *sink, const void *data, size_t length)
{
	if (length == 0)
		return;
	if (length > sink->capacity - sink->length) {
		sink->capacity = 2 * (sink->length + length);
		sink->data = must_have(realloc(sink->data, sink->capacity));
	}
	memcpy(sink->data + sink->length, data, length);
	sink->length += length;
}

void sink_text(struct sink *sink, const char *text)
{
	sink_add(sink, text, strlen(text));
}

void sink_format(struct sink *sink, const char *format, ...)
{
	char text[64];
	va_list arguments;

	va_start(arguments, format);
	if (vsnprintf(text, sizeof(text), format, arguments) > 0)
		sink_text(sink, text);
	va_end(arguments);
}

void sink_remove(struct sink *sink, size_t start, size_t length)
{
	sink->length -= length;
	if (start < sink->length)
		memmove(sink->data + start, sink->data + start + length, sink->length - start);
}

int sink_write(struct sink *sink, int fd)
{
	ssize_t written = sink->length ? write(fd, sink->data, sink->length) : 0;

	if (written < 0)
		return io_should_retry() ? 0 : -1;
	sink_remove(sink, 0, (size_t)written);
	return 0;
}

void sink_free(struct sink *sink)
{
	free(sink->data);
	*sink = (struct sink){ 0 };
}
