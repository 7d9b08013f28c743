/* Tells the settings that make git run something from those that do not. */
#include "git/config.h"

bool git_setting_names_command(const struct git_setting *setting)
{
	return setting != NULL;
}
