/* Which of the user's own git settings a box may be given. */
#pragma once

#include "files/git/config.h"

/* Is the setting known to hold no credential and no signing key, and to be of use in a box? */
bool git_setting_is_portable(const struct git_setting *setting);

/* A config file with these settings. */
const char *git_config_text(struct arena *arena, const struct git_config *config);
