/* Reads git's config files without running git. A box may have written them. */
#pragma once

#include "base/io.h"

#define GIT_CONFIG_MAX_BYTES (1UL << 20)

/* Offsets into the text that was parsed. */
struct git_span {
	size_t start, end;
};

struct git_setting {
	const char *section;	/* lower case */
	const char *subsection; /* as written; NULL if there is none */
	const char *name;	/* lower case */
	const char *value;	/* NULL for a name that stands alone */
	const char *file;	/* that it is in; NULL after git_config_parse() alone */
	struct git_span line;	/* from its indentation to after its newline */
	struct git_span
		header; /* the section's header, with its newline if nothing comes between */
};

struct git_config {
	struct {
		ARRAY_BODY(struct git_setting);
	} settings;
	struct strings files; /* every file that was read or included, even a missing one */
	const char *fault;    /* "PATH:LINE: why", for the first file that is not understood */
};

/* Reads up to GIT_CONFIG_MAX_BYTES. Returns 0, or -1 with errno: EINVAL if it is not regular. */
int git_read_file(struct arena *arena, const char *path, struct bytes *out);

/* Adds the settings of one text, and follows no include. False if git would refuse it. */
bool git_config_parse(struct arena *arena, const char *text, size_t length, const char *shown_as,
		      struct git_config *config);

enum git_includes {
	GIT_INCLUDES_ALL,	/* every includeIf too, whatever its condition */
	GIT_INCLUDES_THAT_APPLY /* includeIf only where its condition holds */
};

struct git_reader {
	const char *home;
	const char *git_dir; /* may be NULL */
	enum git_includes includes;
	const char *branch;  /* for "onbranch:"; may be NULL */
	struct strings urls; /* of the remotes, for "hasconfig:" */
};

/*
 * Adds the file at an absolute path, and those that it includes. A missing file is empty. So is a
 * malformed one, except under GIT_INCLUDES_ALL.
 */
void git_config_read(struct arena *arena, const struct git_reader *reader, const char *path,
		     struct git_config *config);

/* Adds the system's and the caller's own files, found as git finds them. */
void git_config_read_global(struct arena *arena, const struct git_reader *reader,
			    struct git_config *config);

/* Where git looks for the caller's "config" or "ignore", under XDG_CONFIG_HOME. */
const char *git_own_file(struct arena *arena, const char *home, const char *name);

/* "section.subsection.name" */
const char *git_setting_key(struct arena *arena, const struct git_setting *setting);

/* Is this the path of an includeIf "onbranch:"? */
bool git_setting_is_branch_include(const struct git_setting *setting);

/* The last setting without a subsection by that name, or NULL. */
const struct git_setting *git_config_find(const struct git_config *config, const char *section,
					  const char *name);

/*
 * A path as a setting writes it, made absolute but not normal: ".." after a link matters. A
 * relative one starts at the folder `from`.
 */
const char *git_config_path(struct arena *arena, const char *value, const char *home,
			    const char *from);

/* Does the setting make git run a program, or read a further config? In doubt, yes. */
bool git_setting_names_command(const struct git_setting *setting);

/*
 * The absolute paths of the programs, scripts and folders of hooks that a setting names, whether or
 * not they exist. `top` is the work tree's. What a config includes is in its `files`, not here.
 */
struct strings git_config_named_paths(struct arena *arena, const struct git_setting *setting,
				      const char *home, const char *top);
