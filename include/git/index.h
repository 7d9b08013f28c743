/* Reads git's index without running git, in constant memory. A box may have written it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#define GIT_MAX_HASH_BYTES 32

struct git_index_entry {
	const char *path; /* from the top of the work tree; valid during the call; not checked */
	bool may_be_submodule;
	uint32_t mode, flags; /* the stage, and marks such as "intent to add" */
	uint32_t size, mtime_seconds;
	uint8_t hash[GIT_MAX_HASH_BYTES]; /* padded with zeroes */
};

typedef void git_index_visitor(const struct git_index_entry *entry, void *context);

/*
 * Visits the entries of the index in `git_dir`, and of the shared one if it is split. A missing
 * index has none. Returns -1 if it is damaged; some entries may have been visited by then.
 */
int git_index_read(const char *git_dir, size_t hash_bytes, git_index_visitor *visit, void *context);

/* The same for an index that is part of a file. One that is split counts as damaged. */
int git_index_read_part(int fd, off_t start, off_t size, size_t hash_bytes,
			git_index_visitor *visit, void *context);
