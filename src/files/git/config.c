/* Finds git's config files, and follows their includes. A box may have written any of them. */
#include "files/git/config.h"

#include <pwd.h>

#include "base/path.h"
#include "base/pattern.h"
#include "base/resolve.h"
#include "base/text.h"

/* MAX_DEPTH is git's own limit. The others stop a hostile config; no real one nears them. */
enum { MAX_DEPTH = 10, MAX_FILES = 256, MAX_TOTAL_BYTES = 2 * GIT_CONFIG_MAX_BYTES };

struct reading {
	struct arena *arena;
	const struct git_reader *reader;
	struct git_config *config;
	size_t file_count, total_bytes;
};

int git_read_file(struct arena *arena, const char *path, struct bytes *out)
{
	AUTO_CLOSE int fd = die_on_resource_error(io_follow_to_regular(AT_FDCWD, path));

	return fd < 0 ? -1 :
			die_on_resource_error(io_read_all(arena, fd, GIT_CONFIG_MAX_BYTES, out));
}

const char *git_config_path(struct arena *arena, const char *value, const char *home,
			    const char *from)
{
	const char *optional = text_after(value, ":(optional)");
	const char *path = optional ? optional : value;
	const char *installed = text_after(path, "%(prefix)/");

	if (installed)
		return *installed == '/' ? installed : arena_printf(arena, "/usr/%s", installed);
	if (*path == '~') {
		size_t length = strcspn(path + 1, "/");
		const struct passwd *account =
			length ? getpwnam(arena_copy(arena, path + 1, length)) : NULL;

		if (!length || account)
			return arena_printf(arena, "%s%s", account ? account->pw_dir : home,
					    path + 1 + length);
	}
	return *path == '/' ? path : arena_printf(arena, "%s/%s", from, path);
}

static const char *folded(struct arena *arena, const char *text, bool ignore_case)
{
	return ignore_case ? text_lower(arena, text) : text;
}

static const char *git_dir_pattern(struct arena *arena, const char *text, const char *home,
				   const char *file)
{
	const char *pattern = text;

	if (text_after(text, "./"))
		pattern = arena_printf(arena, "%s%s",
				       path_parent(arena, resolve_path(arena, file)->real),
				       text + 1);
	else if (*text == '~')
		pattern = git_config_path(arena, text, home, "**");
	else if (*text != '/')
		pattern = arena_printf(arena, "**/%s", text);
	return text_ends_with(pattern, "/") ? arena_printf(arena, "%s*/**", pattern) : pattern;
}

/* pattern_match() lets a final `**` stand for nothing, where git wants a further name. */
static bool git_matches(struct arena *arena, const char *pattern, const char *text)
{
	if (text_ends_with(pattern, "/**"))
		pattern = arena_printf(arena, "%s/*", pattern);
	return pattern_match(pattern, text);
}

static bool condition_holds(const struct git_reader *reader, const char *condition,
			    const char *file)
{
	AUTO_ARENA struct arena arena = { 0 };
	const char *any_case = text_after(condition, "gitdir/i:");
	const char *text = any_case ? any_case : text_after(condition, "gitdir:");
	const char *branch = text_after(condition, "onbranch:");
	const char *url = text_after(condition, "hasconfig:remote.*.url:");

	if (branch && reader->branch)
		return git_matches(&arena,
				   arena_printf(&arena, "%s%s", branch,
						text_ends_with(branch, "/") ? "**" : ""),
				   reader->branch);
	ARRAY_EACH(known, &reader->urls)
		if (url && git_matches(&arena, url, *known))
			return true;
	if (!text || !reader->git_dir)
		return false;

	const char *homes[] = { reader->home, resolve_path(&arena, reader->home)->real };
	const char *dirs[] = { reader->git_dir, resolve_path(&arena, reader->git_dir)->real };

	for (size_t i = 0; i < COUNT_OF(homes) * COUNT_OF(dirs); i++) {
		const char *pattern = git_dir_pattern(&arena, text, homes[i / 2], file);

		if (pattern_match(folded(&arena, pattern, any_case),
				  folded(&arena, dirs[i % 2], any_case)))
			return true;
	}
	return false;
}

static bool is_include(const struct git_reader *reader, const struct git_setting *setting,
		       const char *file)
{
	if (!text_equal(setting->name, "path"))
		return false;
	if (!setting->subsection)
		return text_equal(setting->section, "include");
	return text_equal(setting->section, "includeif") &&
	       (reader->includes == GIT_INCLUDES_ALL ||
		condition_holds(reader, setting->subsection, file));
}

static void note_fault(const struct reading *reading, const char *path, const char *why)
{
	if (!reading->config->fault)
		reading->config->fault = arena_printf(reading->arena, "%s:1: %s", path, why);
}

/* Reads one file within the limits. Returns false if there is nothing to parse. */
static bool load(struct reading *reading, const char *path, int depth, struct bytes *text)
{
	if (depth > MAX_DEPTH || ++reading->file_count > MAX_FILES ||
	    reading->total_bytes > MAX_TOTAL_BYTES) {
		note_fault(reading, path, "too many includes, or a loop of them");
		return false;
	}
	strings_add(reading->arena, &reading->config->files, path);
	if (text_equal(path, "/dev/null"))
		return false;
	if (git_read_file(reading->arena, path, text) == 0) {
		reading->total_bytes += text->length;
		return true;
	}
	if (errno != ENOENT && errno != ENOTDIR)
		note_fault(reading, path, errno == EINVAL ? "not a regular file" : strerror(errno));
	return false;
}

static void read_file(struct reading *reading, const char *path, int depth)
{
	struct arena *arena = reading->arena;
	struct git_config own = { .fault = reading->config->fault };
	struct bytes text;

	if (!load(reading, path, depth, &text))
		return;
	if (!git_config_parse(arena, text.data, text.length, path, &own) &&
	    reading->reader->includes != GIT_INCLUDES_ALL)
		own.settings.count = 0;
	reading->config->fault = own.fault;

	const char *folder = arena_copy(arena, path, (size_t)(path_name(path) - path) - 1);

	ARRAY_EACH(setting, &own.settings) {
		setting->file = path;
		ARRAY_APPEND(arena, &reading->config->settings, setting);
		if (reading->file_count > MAX_FILES || !is_include(reading->reader, setting, path))
			continue;
		if (setting->value)
			read_file(reading,
				  git_config_path(arena, setting->value, reading->reader->home,
						  folder),
				  depth + 1);
		else
			note_fault(reading, path, "an include without a path");
	}
}

void git_config_read(struct arena *arena, const struct git_reader *reader, const char *path,
		     struct git_config *config)
{
	struct reading reading = { .arena = arena, .reader = reader, .config = config };

	read_file(&reading, arena_text(arena, path), 0);
}

static void read_named(struct arena *arena, const struct git_reader *reader, const char *path,
		       struct git_config *config)
{
	AUTO_FREE char *here = *path && *path != '/' ? getcwd(NULL, 0) : NULL;

	if (here || *path == '/')
		git_config_read(arena, reader,
				here ? arena_printf(arena, "%s/%s", here, path) : path, config);
}

const char *git_own_file(struct arena *arena, const char *home, const char *name)
{
	const char *base = getenv("XDG_CONFIG_HOME");

	return base && *base == '/' ? arena_printf(arena, "%s/git/%s", base, name) :
				      arena_printf(arena, "%s/.config/git/%s", home, name);
}

void git_config_read_global(struct arena *arena, const struct git_reader *reader,
			    struct git_config *config)
{
	const char *no_system = getenv("GIT_CONFIG_NOSYSTEM");
	const char *system = getenv("GIT_CONFIG_SYSTEM");
	const char *global = getenv("GIT_CONFIG_GLOBAL");

	if (!no_system || !*no_system ||
	    text_in_words(text_lower(arena, no_system), "0 false no off"))
		read_named(arena, reader, system ? system : "/etc/gitconfig", config);
	if (global) {
		read_named(arena, reader, global, config);
		return;
	}
	git_config_read(arena, reader, git_own_file(arena, reader->home, "config"), config);
	git_config_read(arena, reader, arena_printf(arena, "%s/.gitconfig", reader->home), config);
}

const char *git_setting_key(struct arena *arena, const struct git_setting *setting)
{
	const char *subsection = setting->subsection;

	return arena_printf(arena, "%s.%s%s%s", setting->section, subsection ? subsection : "",
			    subsection ? "." : "", setting->name);
}

bool git_setting_is_branch_include(const struct git_setting *setting)
{
	return text_equal(setting->section, "includeif") && text_equal(setting->name, "path") &&
	       setting->value && setting->subsection &&
	       text_after(setting->subsection, "onbranch:");
}

const struct git_setting *git_config_find(const struct git_config *config, const char *section,
					  const char *name)
{
	const struct git_setting *last = NULL;

	ARRAY_EACH(setting, &config->settings)
		if (!setting->subsection && text_equal(setting->section, section) &&
		    text_equal(setting->name, name))
			last = setting;
	return last;
}
