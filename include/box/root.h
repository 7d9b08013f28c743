/* Builds the box's filesystem from the plan, and moves into it. */
#pragma once

#include "box/init.h"

/* `refusals_fd` gets the only writable descriptor of /run/agentbox/denied. */
int root_build(struct arena *arena, const struct box_request *request, int *refusals_fd,
	       struct error *err);
