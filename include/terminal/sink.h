/* Bytes on their way to a terminal or a pty. Its user bounds how many. */
#pragma once

#include <string.h>

#include "base/arena.h"

struct sink {
	char *data;
	size_t length, capacity;
};

void sink_add(struct sink *sink, const void *data, size_t length);
void sink_text(struct sink *sink, const char *text);

/* For one short sequence: at most 63 bytes. */
void sink_format(struct sink *sink, const char *format, ...) PRINTF_LIKE(2, 3);

void sink_remove(struct sink *sink, size_t start, size_t length);

/* Writes once, and removes what was written. Returns -1 only for a lasting error. */
int sink_write(struct sink *sink, int fd);

void sink_free(struct sink *sink);
