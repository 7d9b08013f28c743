/* For `exec`: a child of init's that is to one more command what init is to the first. */
#pragma once

#include "box/reaper.h"

/* Takes over `channel_fd`, which leads to `agentbox exec`. */
void usher_start(const struct reaper *init, int channel_fd);

/* Kills all that an usher's command has left. */
void usher_end_descendants(void);
