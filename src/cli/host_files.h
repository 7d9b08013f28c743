/* The files under policies/host, for `doctor --print`. */
#pragma once

#include <stddef.h>

struct host_file {
	const char *name;
	const char *packed; /* by zlib */
	size_t packed_length, length;
};

/* Generated at build time. The last one has no name. */
extern const struct host_file host_files[];
