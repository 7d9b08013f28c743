/* Copies what a box may have written. No link is followed. Failure is -1 with errno. */
#pragma once

#include <sys/stat.h>

/* To the end of another file. Shares blocks and keeps holes if it can. Too few bytes is ESTALE. */
int copy_contents(int from_fd, off_t from, int to_fd, off_t to, off_t size);

/* A file, link or FIFO with its mode and time, or an empty folder. Set-id bits are left out. */
int copy_entry(int from_dir_fd, const char *from, const struct stat *status, int to_dir_fd,
	       const char *to);

/* All of `name`, to the same name in another folder. */
int copy_tree(int from_dir_fd, const char *name, int to_dir_fd);
