/* Keeps an undo from deleting git objects that later work depends on. */
#pragma once

#include "changes/list.h"

/* Drops the deletions of objects in each repository that has been used since the run. */
void objects_spare(struct changes *undoing, bool is_partial);
