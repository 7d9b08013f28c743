/* A queue of bytes. It has no limit of its own: each user bounds what it adds. */
#pragma once

#include <stddef.h>

#include "base/io.h"

struct buffer {
	char *data;
	size_t start, end, capacity;
};

static inline size_t buffer_length(const struct buffer *buffer)
{
	return buffer->end - buffer->start;
}

static inline const char *buffer_front(const struct buffer *buffer)
{
	return buffer->data ? buffer->data + buffer->start : "";
}

static inline struct bytes buffer_bytes(const struct buffer *buffer)
{
	return (struct bytes){ (char *)buffer_front(buffer), buffer_length(buffer) };
}

/* A terminated copy of the bytes. */
char *buffer_text(struct arena *arena, const struct buffer *buffer);

/* Space for `size` more bytes. The caller adds what it has used to `end`. */
char *buffer_room(struct buffer *buffer, size_t size) __attribute__((returns_nonnull));

void buffer_add(struct buffer *buffer, const void *data, size_t length);
void buffer_add_text(struct buffer *buffer, const char *text);
void buffer_append(struct buffer *buffer, const struct buffer *other);
void buffer_add_number(struct buffer *buffer, size_t number, size_t size); /* big-endian */
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2, 3);

/* What was at the front stays readable until something is added. */
void buffer_drop(struct buffer *buffer, size_t length);

void buffer_free(struct buffer *buffer);
#define AUTO_BUFFER __attribute__((cleanup(buffer_free)))
