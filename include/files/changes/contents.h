/* The bytes of a file or the text of a link, stored or live. Failure is -1 with errno. */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "base/io.h"
#include "files/changes/item.h"

struct contents {
	int fd; /* or else they are in `text` */
	off_t offset, size;
	char *text; /* a live link's; otherwise NULL */
};

void contents_close(struct contents *contents);

/* Declares a closed struct contents, and closes it again at the end of its scope. */
#define AUTO_CONTENTS(name) \
	__attribute__((cleanup(contents_close))) struct contents name = { .fd = -1 }

/* The name of a pack's file: its number, in hexadecimal. */
#define PACK_NAME_SIZE 17
void contents_pack_name(uint64_t pack, char out[PACK_NAME_SIZE]);

int contents_open_stored(struct contents *contents, int packs_fd, const struct item *item);

/* Fails with ESTALE if the file is no longer the one that `item` describes. */
int contents_open_live(struct contents *contents, int dir_fd, const char *name,
		       const struct item *item);

/* Opens the stored contents; without any, the file at `path`, provided that it is untouched. */
int contents_open(struct contents *contents, int packs_fd, const char *path,
		  const struct item *item);

int contents_read(const struct contents *contents, off_t at, void *out, size_t size);
int contents_read_all(struct arena *arena, const struct contents *contents, struct bytes *out);

/* What cannot be read counts as different. */
bool contents_equal(const struct contents *left, const struct contents *right);

/* Do two of git's indexes list the same files? `git status` rewrites one for their times. */
bool contents_are_same_index(const struct contents *left, const struct contents *right);

/* Makes the file, link or other non-folder that the item describes, with its mode and time. */
int contents_put(int packs_fd, const struct item *item, int dir_fd, const char *name);
