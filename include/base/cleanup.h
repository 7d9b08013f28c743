/* Scoped cleanup of descriptors and memory. None of it disturbs errno. */
#pragma once

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* A variable that these take by address can still live in a register, which saves much code. */
#define ALWAYS_INLINE static inline __attribute__((always_inline))

/* Closes `fd` if it is open. errno keeps its value. */
void close_if_open(int fd);

/* Closes *fd if it is open, and sets it to -1. errno keeps its value. */
ALWAYS_INLINE void close_fd(int *fd)
{
	close_if_open(*fd);
	*fd = -1;
}

/* Moves a descriptor out of a variable that would close it. */
ALWAYS_INLINE int take_fd(int *fd)
{
	int taken = *fd;

	*fd = -1;
	return taken;
}

ALWAYS_INLINE void free_pointer(void *pointer)
{
	free(*(void **)pointer);
}

static inline void close_directory(DIR **directory)
{
	int saved = errno;

	if (*directory)
		closedir(*directory);
	errno = saved;
}

#define AUTO_CLOSE __attribute__((cleanup(close_fd), unused))
#define AUTO_FREE __attribute__((cleanup(free_pointer)))
#define AUTO_CLOSEDIR __attribute__((cleanup(close_directory)))
