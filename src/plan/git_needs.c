/*
 * Names what git needs from outside the repository, with the option that grants it. None of it is
 * granted unasked: a box under `direct` could have written the files that name it.
 */
#include <sys/stat.h>

#include "base/path.h"
#include "base/text.h"
#include "files/git/portable.h"
#include "plan/access.h"
#include "plan/git.h"
#include "plan/steps.h"

enum { MAX_NAMED = 8, MAX_ALTERNATE_DEPTH = 5 /* git's own limit */, MAX_LOOKED_AT = 256 };

struct needs {
	struct arena *arena;
	struct plan *plan;
	const struct git_layout *layout;
	struct strings named;
	size_t looked_at;
};

static const char *lacks_text(struct arena *arena, const char *what, const char *path,
			      const char *option, const char *banned)
{
	return arena_printf(arena, "git in the box lacks %s, for %s; %s", path, what,
			    banned ? arena_printf(arena, "%s forbids it", banned) :
				     arena_printf(arena, "to grant it, add %s %s", option,
						  text_shell_words(arena, &path, 1)));
}

void plan_tell_git_lacks(struct arena *arena, struct plan *plan, const char *what, const char *path,
			 const char *option, const char *banned)
{
	/* A folder of hooks is named once, not with each hook in it. */
	const char *for_folder = lacks_text(arena, what, path_parent(arena, path), option, banned);

	ARRAY_EACH(alert, &plan->alerts)
		if (text_equal(*alert, for_folder))
			return;
	strings_add(arena, &plan->alerts, lacks_text(arena, what, path, option, banned));
}

/* `lines` is the plan's `alerts` where git would go wrong, or `warnings` where it says so itself.
 */
static void need(struct needs *needs, struct strings *lines, const char *what, const char *path,
		 const char *option)
{
	struct arena *arena = needs->arena;

	if (++needs->looked_at > MAX_LOOKED_AT || needs->named.count == MAX_NAMED)
		return;

	struct resolution *found = resolve_path(arena, path);

	if (found->error || plan_is_crowded(needs->plan, found->real) ||
	    plan_access(arena, needs->plan, found->real)->access)
		return;
	ARRAY_EACH(named, &needs->named)
		if (path_within(found->real, *named))
			return;
	strings_add(arena, &needs->named, found->real);
	strings_add(arena, lines,
		    lacks_text(arena, what, found->real, option,
			       plan_forbids(arena, needs->plan, found->real, ACCESS_READ)));
}

static void need_alternates(struct needs *needs, const char *objects, int depth)
{
	struct arena *arena = needs->arena;
	struct bytes text;

	if (depth > MAX_ALTERNATE_DEPTH ||
	    git_read_file(arena, arena_printf(arena, "%s/info/alternates", objects), &text) < 0)
		return;
	TEXT_EACH(line, arena, text.data, "\n") {
		const char *other = **line == '/' ? *line :
						    arena_printf(arena, "%s/%s", objects, *line);

		if (**line == '#' || needs->looked_at > MAX_LOOKED_AT)
			continue;
		need(needs, &needs->plan->alerts, "the objects that this clone borrows", other,
		     "--read");
		need_alternates(needs, other, depth + 1);
	}
}

/* Git skips a hook that is a broken link, without a word. */
static void need_hooks(struct needs *needs, const char *what, const char *folder)
{
	need(needs, &needs->plan->alerts, what, folder, "--read");
	DIR_EACH(name, needs->arena, AT_FDCWD, folder)
		if (!text_ends_with(*name, ".sample"))
			need(needs, &needs->plan->alerts, what,
			     arena_printf(needs->arena, "%s/%s", folder, *name), "--read");
}

static void need_for_setting(struct needs *needs, const struct git_setting *setting)
{
	struct arena *arena = needs->arena;
	struct plan *plan = needs->plan;
	const char *key = git_setting_key(arena, setting);
	const char *top = needs->layout->top;
	const char *home = plan->caller->home;
	const char *file_url = text_after(setting->value, "file://");
	const char *path = git_config_path(arena, file_url ? file_url : setting->value, home, top);

	if (text_equal(key, "core.hookspath")) {
		need_hooks(needs, key, path);
	} else if (text_equal(key, "lfs.storage")) {
		need(needs, &plan->alerts, key, path, "--write");
	} else if (text_in_words(key, GIT_FILE_KEYS " core.excludesfile")) {
		need(needs, &plan->alerts, key, path, "--read");
	} else if (text_in_words(setting->section, "remote submodule") &&
		   text_in_words(setting->name, "url pushurl")) {
		need(needs, &plan->warnings, key, path, "--read");
	} else if (text_in_words(setting->section, "filter diff merge hook")) {
		struct strings programs = git_config_named_paths(arena, setting, home, top);

		ARRAY_EACH(program, &programs)
			need(needs, &plan->alerts, key, *program, "--read");
	}
}

void plan_name_git_needs(struct arena *arena, struct plan *plan, const struct git_layout *layout,
			 const struct git_config *local)
{
	struct needs needs = { .arena = arena, .plan = plan, .layout = layout };
	const char *objects = path_join(arena, layout->common_dir, "objects");
	const char *file = NULL;

	if (!plan_access(arena, plan, layout->common_dir)->access)
		return;
	need(&needs, &plan->alerts, "its objects", objects, "--write");
	need_alternates(&needs, objects, 0);
	need_hooks(&needs, "its hooks", path_join(arena, layout->common_dir, "hooks"));
	ARRAY_EACH(setting, &local->settings) {
		/* No one should be told to grant a file that has only a token, as CI includes. */
		if (setting->file != file &&
		    (text_after(setting->section, "include") || git_setting_is_portable(setting)))
			need(&needs, &plan->alerts, "its config", file = setting->file, "--read");
		if (setting->value && *setting->value)
			need_for_setting(&needs, setting);
	}
}
