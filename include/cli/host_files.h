/* The files under policies/host, for `doctor --print`. */
#pragma once

struct host_file {
	const char *name;
	const char *text;
};

/* Generated at build time. The last one has no name. */
extern const struct host_file host_files[];
