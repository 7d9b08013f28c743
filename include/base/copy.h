/* Copies what a box may have written. No link is followed. Failure is -1 with errno. */
#pragma once

#include <sys/stat.h>

/* From the start of one regular file into an empty one. Shares blocks and keeps holes if it can. */
int copy_contents(int from_fd, int to_fd, off_t size);

/* A file, link or FIFO with its mode and time, or an empty folder. Set-id bits are left out. */
int copy_entry(int from_dir_fd, const char *from, const struct stat *status, int to_dir_fd,
	       const char *to);

/* All of `name`, to the same name in another folder. */
int copy_tree(int from_dir_fd, const char *name, int to_dir_fd);
