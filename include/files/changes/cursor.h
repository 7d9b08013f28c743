/* Opens the parent folders of sorted paths, following no link, and keeps the last one open. */
#pragma once

#include <limits.h>

struct cursor {
	int fd;
	char *folder; /* with a final slash, while `fd` is open */
};

void cursor_close(struct cursor *cursor);

#define AUTO_CURSOR(name) __attribute__((cleanup(cursor_close))) struct cursor name = { .fd = -1 }

/* Returns a borrowed descriptor of the folder that `path` is in, or -1 with errno. */
int cursor_folder_of(struct cursor *cursor, const char *path);
