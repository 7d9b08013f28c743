/* A login's files, as JSON. A pattern is an entry of `files`; the contents are what a box left. */
#pragma once

#include "net/logins/tokens.h"

#define LOGIN_MAX_FILE_BYTES (16 << 20)

/* NULL unless it is a JSON object. An empty file counts as one. */
struct json_object *home_file_parse(struct bytes text);

/* Adds to `found`, by its name, each value that stands where the pattern has a "${NAME}". */
void home_file_collect(struct json_object *pattern, const struct json_object *contents,
		       struct json_object *found);

/* Puts the facts in. The pattern's other values go only where the file has none, or false. */
void home_file_fill(struct json_object *pattern, struct json_object *facts,
		    struct json_object *contents);

/* Takes out each member that the pattern names. */
void home_file_clear(struct json_object *pattern, struct json_object *contents);

/* Opens a path in a box's home, through no link and no mount. */
int home_open_within(int dir_fd, const char *path, int flags);

/* Overwrites the tokens with spaces in the files under a folder, for a second at most. */
void home_wipe(int home_fd, const char *folder, struct json_object *tokens);
