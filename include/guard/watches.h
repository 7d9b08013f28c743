/* inotify watches, and the path that each stands for. */
#pragma once

#include "base/error.h"

#include <stddef.h>

struct watches {
	int fd;	     /* -1 until the first is added */
	int home_fd; /* the working directory */
	char **paths;
	size_t capacity;
};

#define WATCHES_NONE ((struct watches){ .fd = -1, .home_fd = -1 })

/* For names that come and go in an open folder. A second call only changes its path. */
int watches_add_folder(struct watches *watches, int fd, const char *path, struct error *err);

/* For a file's contents. One that is missing or unreadable is passed over. */
int watches_add_file(struct watches *watches, const char *path, struct error *err);

/* NULL if it has been forgotten. */
const char *watches_path(const struct watches *watches, int watch);
void watches_forget(struct watches *watches, int watch);
void watches_close(struct watches *watches);

/* A new inotify descriptor, or -1. */
int watches_open_instance(struct error *err);
