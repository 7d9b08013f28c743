/*
 * What the user's git would read or run for a work tree, beyond the names in the default list.
 * git itself is never run: the repository is the last box's output.
 */
#include "guard/repos.h"

#include "base/cleanup.h"
#include "base/path.h"
#include "base/text.h"
#include "guard/links.h"

#include <limits.h>
#include <sys/stat.h>

struct reading {
	struct arena *arena;
	struct repos *repos;
	const struct repo *repo;
	const char *top; /* after core.worktree */
	bool is_users;	 /* it was there at launch */
};

void repos_add(struct repos *repos, const char *top)
{
	struct arena *arena = repos->guard->arena;

	ARRAY_EACH(repo, &repos->list)
		if (text_equal(repo->layout.top, top)) {
			repo->is_stale = true;
			return;
		}
	*ARRAY_ADD(arena, &repos->list) = (struct repo){ .layout.top = arena_text(arena, top),
							 .is_stale = true };
}

void repos_notice(struct repos *repos, const struct walk_entry *entry)
{
	bool is_top = text_equal(entry->name, ".git");

	if (!is_top && !(entry->folder->is_git_dir &&
			 (text_in_words(entry->name, "index config config.worktree commondir") ||
			  text_after(entry->name, "sharedindex."))))
		return;

	AUTO_ARENA struct arena arena = { 0 };
	const char *folder = path_parent(&arena, entry->path);
	if (is_top)
		repos_add(repos, folder);
	else if (text_equal(path_name(folder), ".git"))
		repos_add(repos, path_parent(&arena, folder));
	ARRAY_EACH(repo, &repos->list)
		repo->is_stale |= repo->layout.git_dir &&
				  (text_equal(repo->layout.git_dir, folder) ||
				   text_equal(repo->layout.common_dir, folder));
}

/* What the user's own config comes to name during a run is theirs, and is taken as it is. */
static void cover(const struct reading *reading, const char *path)
{
	struct guard *guard = reading->repos->guard;
	const char *real = links_cover(guard, path, RULE_GIT);

	if (real && reading->repos->is_under_way && reading->is_users &&
	    must_know(access(real, F_OK)) == 0)
		guard_note(guard, (struct note){ .kind = NOTE_PINNED, .path = real });
}

static bool is_setting(const struct git_setting *setting, const char *section, const char *name)
{
	return text_equal(setting->section, section) && text_equal(setting->name, name);
}

/* A program, or the script that it is given, as in `fsmonitor = sh tools/watch`. */
static void cover_command(const struct reading *reading, const char *command)
{
	struct strings words = text_split(reading->arena, command, " \t!\"'");

	for (size_t i = 0; i < words.count && i < 2; i++) {
		const char *path = git_config_path(reading->arena, words.items[i],
						   reading->repos->guard->home, reading->top);
		struct resolution found = resolve_path(reading->arena, path ? path : "/");

		if (S_ISREG(found.mode) ? i > 0 || strchr(words.items[i], '/') :
					  found.error && i == 0 && strchr(words.items[i], '/'))
			cover(reading, path);
	}
}

static void cover_config(const struct reading *reading, const struct git_config *config)
{
	const struct git_layout *layout = &reading->repo->layout;

	/* Those two are on the policy's list. */
	ARRAY_EACH(file, &config->files)
		if (!text_equal(*file, path_join(reading->arena, layout->common_dir, "config")) &&
		    !text_equal(*file,
				path_join(reading->arena, layout->git_dir, "config.worktree")))
			cover(reading, *file);
	ARRAY_EACH(setting, &config->settings) {
		if (!setting->value || !*setting->value || text_after(setting->section, "include"))
			continue;

		const char *path = git_config_path(reading->arena, setting->value,
						   reading->repos->guard->home, reading->top);
		if (is_setting(setting, "core", "hookspath") ||
		    is_setting(setting, "init", "templatedir")) {
			if (path)
				cover(reading, path);
		} else if (git_setting_names_command(setting)) {
			cover_command(reading, setting->value);
		}
	}
}

/* `git status` enters each submodule, even one that lies where no search goes. */
static void note_submodule(const struct git_index_entry *entry, void *context)
{
	struct reading *reading = context;
	struct guard *guard = reading->repos->guard;

	if (!entry->may_be_submodule)
		return;

	AUTO_ARENA struct arena arena = { 0 };
	const char *top = path_join(&arena, reading->top, entry->path);
	struct spot spot = spot_at(&arena, guard, top);
	struct stat status;
	if (spot.area == AREA_WRITE && spot_rule(guard, &spot, GUARD_SKIP) &&
	    (lstat(top, &status) < 0 || !S_ISREG(status.st_mode)))
		guard_note(guard, (struct note){ .kind = NOTE_GIT_DIR,
						 .path = path_join(&arena, top, ".git") });
}

static void note_trouble(struct repos *repos, const char *text)
{
	if (text && !repos->is_under_way)
		strings_add(repos->guard->arena, &repos->troubles,
			    arena_text(repos->guard->arena, text));
}

static void read_config(struct reading *reading, struct repo *repo)
{
	struct repos *repos = reading->repos;
	struct arena *arena = reading->arena;
	const struct git_layout *layout = &repo->layout;
	const struct git_reader reader = { repos->guard->home, NULL, GIT_INCLUDES_ALL };
	struct git_config config = { 0 };

	if (!repos->has_global)
		git_config_read_global(repos->guard->arena, &reader, &repos->global);
	repos->has_global = true;
	git_config_read(arena, &reader, path_join(arena, layout->common_dir, "config"), &config);
	git_config_read(arena, &reader, path_join(arena, layout->git_dir, "config.worktree"),
			&config);
	note_trouble(repos, config.fault);

	const struct git_setting *format = git_config_find(&config, "extensions", "objectformat");
	repo->hash_bytes = format && format->value && text_equal(format->value, "sha256") ? 32 : 20;
	ARRAY_EACH(setting, &config.settings)
		if (is_setting(setting, "core", "worktree") && setting->value)
			reading->top = resolve_path(arena, *setting->value == '/' ?
								   setting->value :
								   arena_printf(arena, "%s/%s",
										layout->git_dir,
										setting->value))
					       .real;
	cover_config(reading, &repos->global);
	cover_config(reading, &config);
}

/* A git directory that no search reaches, or that does not look like one, is one all the same. */
static void cover_layout(const struct reading *reading)
{
	struct guard *guard = reading->repos->guard;
	const struct git_layout *layout = &reading->repo->layout;
	const char *folders[] = { layout->git_dir, layout->common_dir };

	if (!reading->repos->is_under_way) {
		links_hold(guard, &layout->links);
		cover(reading,
		      path_join(reading->arena, layout->common_dir, "objects/info/alternates"));
	}
	for (size_t i = 0; i < COUNT_OF(folders); i++) {
		struct spot spot = spot_at(reading->arena, guard, folders[i]);

		if (spot.area == AREA_WRITE && !spot.is_git_dir)
			guard_note(guard,
				   (struct note){ .kind = NOTE_GIT_DIR, .path = folders[i] });
	}
}

static bool has_changed(const struct git_layout *known, const struct git_layout *found)
{
	return !known->git_dir || !text_equal(known->git_dir, found->git_dir) ||
	       !text_equal(known->common_dir, found->common_dir);
}

static int read_repo(struct repos *repos, struct repo *repo, struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct guard *guard = repos->guard;
	struct reading reading = { &arena, repos, repo, repo->layout.top, false };
	struct git_layout found;

	repo->is_stale = false;
	if (!git_find_layout(&arena, reading.top, &found) ||
	    (has_changed(&repo->layout, &found) &&
	     !git_find_layout(guard->arena, reading.top, &repo->layout)))
		return 0;
	reading.is_users = table_get(&guard->pinned, path_join(&arena, reading.top, ".git")) ||
			   table_get(&guard->pinned, path_join(&arena, reading.top, ".git/config"));
	cover_layout(&reading);
	read_config(&reading, repo);

	const char *index = path_join(&arena, found.git_dir, "index");
	if (spot_at(&arena, guard, reading.top).area != AREA_WRITE)
		return 0;
	if (repos->watches && watches_add_file(repos->watches, index, err) < 0)
		return -1;
	if (git_index_read(found.git_dir, repo->hash_bytes, note_submodule, &reading) < 0)
		note_trouble(repos, arena_printf(&arena, "%s: it is damaged", index));
	return 0;
}

/* Walks come first: a config that has to be set aside must not be read as the user's. */
int repos_settle(struct repos *repos, const struct walker *walker)
{
	struct strings *unwalked = &repos->guard->unwalked;

	for (;;) {
		size_t stale = 0;

		while (unwalked->count)
			if (walk_path(walker, unwalked->items[--unwalked->count]) < 0)
				return -1;
		for (size_t i = 0; i < repos->list.count; i++)
			if (repos->list.items[i].is_stale && ++stale &&
			    read_repo(repos, &repos->list.items[i], walker->err) < 0)
				return -1;
		if (!stale)
			return 0;
	}
}

const struct repo *repos_around(const struct repos *repos, const char *path)
{
	const struct repo *best = NULL;

	ARRAY_EACH(repo, &repos->list) {
		const char *rest = path_below(path, repo->layout.top);

		if (rest && *rest && repo->layout.git_dir &&
		    (!best || strlen(repo->layout.top) > strlen(best->layout.top)))
			best = repo;
	}
	return best;
}

bool repo_is_busy(const struct repo *repo)
{
	AUTO_ARENA struct arena arena = { 0 };

	return access(path_join(&arena, repo->layout.git_dir, "index.lock"), F_OK) == 0;
}

struct search {
	const struct table *paths;
	tracked_visitor *visit;
	void *context;
	char path[PATH_MAX];
	size_t top_length, folder_length;
	void *folder_value;
};

static void *find_above(const struct search *search, size_t length)
{
	char folder[PATH_MAX];
	void *value = NULL;

	memcpy(folder, search->path, length);
	while (!value && length > search->top_length) {
		folder[--length] = '\0';
		value = table_get(search->paths, folder);
		length = (size_t)(strrchr(folder, '/') + 1 - folder);
	}
	return value;
}

/* The index is sorted, so what holds for a folder is looked up once. */
static void match_entry(const struct git_index_entry *entry, void *context)
{
	struct search *search = context;
	char *relative = search->path + search->top_length;
	size_t length = search->top_length + (size_t)(path_name(entry->path) - entry->path);
	bool same_folder = length == search->folder_length &&
			   memcmp(relative, entry->path, length - search->top_length) == 0;

	search->folder_length = 0;
	if (!text_copy(relative, sizeof(search->path) - search->top_length, entry->path))
		return;
	if (!same_folder)
		search->folder_value = find_above(search, length);
	search->folder_length = length;

	void *value = table_get(search->paths, search->path);
	if (value || search->folder_value)
		search->visit(search->path, entry, value ? value : search->folder_value,
			      search->context);
}

int repo_find_tracked(const struct repo *repo, const struct table *paths, tracked_visitor *visit,
		      void *context)
{
	struct search search = { .paths = paths, .visit = visit, .context = context };
	const char *top = repo->layout.top;

	text_format(search.path, sizeof(search.path), "%s/", top[1] ? top : "");
	search.top_length = strlen(search.path);
	return git_index_read(repo->layout.git_dir, repo->hash_bytes, match_entry, &search);
}
