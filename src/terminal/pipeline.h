/* Looks at the processes on either side: the other stages of the caller's pipeline, and the box's.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Does this pipe lead to a terminal, through nothing but programs that pass text on? */
bool pipeline_shows(int pipe_fd);

/* Is there no other process in our job that could read the terminal? */
bool pipeline_spares_keyboard(void);

/* Does a process of this session wait in poll() or the like? For what, the kernel does not say. */
bool pipeline_may_poll(pid_t session);
