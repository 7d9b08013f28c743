/* Puts the new files of a run's `append` grants in place. */
#pragma once

#include "base/error.h"

/* Moves each from the run's held changes to its real ones. What cannot arrive stays held. */
int arrive_new_files(int run_fd, int packs_fd, struct error *err);
