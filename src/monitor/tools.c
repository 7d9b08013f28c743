/*
 * A lasting home keeps the links, mount points and copies that each launch makes in it. Once the
 * user has removed a tool, such a leftover would go on choosing it, so a list beside the home says
 * what to take away. Of the box's side, this only reads names and compares a copy with its hash.
 */
#include "monitor/tools.h"

#include <sys/file.h>
#include <sys/stat.h>

#include "base/io.h"
#include "base/path.h"
#include "base/table.h"
#include "base/text.h"
#include "plan/access.h"

/* Beside a home. Each line is "l" for a link or "-" for anything else, and a path in the home. */
#define PLACED_FILE "placed"

enum { MAX_LIST_BYTES = 4 << 20, MAX_COPY_BYTES = 1 << 20, MAX_NAMES = 4096, MAX_SHOWN = 12 };

struct home_tidy {
	struct arena *arena;
	struct plan *plan;
	int fd; /* of the box's side */
	struct strings lines;
	struct table planned; /* the same lines */
};

static void add_line(struct home_tidy *home, const char *line)
{
	if (table_get(&home->planned, line))
		return;
	table_put(home->arena, &home->planned, line, home);
	strings_add(home->arena, &home->lines, line);
}

static void add_place(struct home_tidy *home, char kind, const char *path)
{
	const struct plan_mount *around = plan_mount_around(home->plan, path);

	if (around && around->kind == MOUNT_HOME && !strchr(path, '\n'))
		add_line(home, arena_printf(home->arena, "%c%s", kind,
					    path_below(path, home->plan->home)));
}

/* Is the file missing, empty, or a copy that no box has changed? Gives its text. */
static bool holds_no_work(const struct home_tidy *home, const char *path, struct bytes *text)
{
	AUTO_CLOSE int path_fd = io_open_exact(home->fd, path, O_PATH);
	bool is_missing = path_fd < 0 && errno == ENOENT;
	AUTO_CLOSE int fd = path_fd < 0 ? -1 : io_follow_to_regular(AT_FDCWD, FD_PATH(path_fd));

	*text = (struct bytes){ .data = "" };
	return is_missing || (fd >= 0 && io_read_all(home->arena, fd, MAX_COPY_BYTES, text) == 0 &&
			      strlen(text->data) == text->length &&
			      (!text->length || tools_is_unchanged_copy(home->arena, text->data)));
}

static void list_planned(struct home_tidy *home)
{
	struct plan *plan = home->plan;
	struct bytes text;

	ARRAY_EACH(link, &plan->links)
		add_place(home, 'l', link->location);
	ARRAY_EACH(mount, &plan->mounts)
		if (!mount->rule)
			add_place(home, '-', mount->target);
	ARRAY_EACH(file, &plan->files) {
		const char *path = path_below(file->target, plan->home);

		if (!path || !tools_is_unchanged_copy(home->arena, file->text))
			continue;
		add_place(home, '-', file->target);
		file->keep_existing = !holds_no_work(home, path, &text) ||
				      text_equal(text.data, file->text);
	}
}

/* Removes a leftover, and then each folder above it that is empty. */
static void remove_leftover(const struct home_tidy *home, const char *line)
{
	const char *path = path_join(home->arena, "/", line + 1);
	struct stat status;
	struct bytes text;

	for (bool is_first = true; path[1]; is_first = false) {
		const char *folder = path_parent(home->arena, path);
		AUTO_CLOSE int fd = io_open_folder(home->fd, folder[1] ? folder + 1 : ".");

		if (fd < 0 || io_status(fd, path_name(path), &status) < 0)
			return;

		bool is_file = is_first && (*line == 'l' ? S_ISLNK(status.st_mode) :
							   holds_no_work(home, path + 1, &text));

		if (unlinkat(fd, path_name(path), is_file ? 0 : AT_REMOVEDIR) < 0)
			return;
		path = folder;
	}
}

/* While another box runs in the home, the leftovers may be in use, and stay on the list. */
static int tidy(struct home_tidy *home, int around_fd)
{
	struct bytes old = { .data = "" };
	struct strings stale = { 0 };

	if (io_read_file(home->arena, around_fd, PLACED_FILE, MAX_LIST_BYTES, &old) < 0 &&
	    (errno != ENOENT || !home->plan->tools))
		return errno == ENOENT ? 0 : -1;
	list_planned(home);

	TEXT_EACH(line, home->arena, old.data, "\n")
		if (!table_get(&home->planned, *line))
			strings_add(home->arena, &stale, *line);

	bool is_alone = stale.count && flock(around_fd, LOCK_EX | LOCK_NB) == 0;

	ARRAY_EACH(line, &stale)
		if (is_alone)
			remove_leftover(home, *line);
		else
			strings_add(home->arena, &home->lines, *line);
	if (stale.count && flock(around_fd, LOCK_SH) < 0)
		return -1;

	const char *text = strings_join(home->arena, &home->lines, "\n");

	return text_equal(text, old.data) ? 0 : io_replace_file(around_fd, PLACED_FILE, text, 0600);
}

/* A program that a box has installed in its home may come before the caller's on PATH. */
static void find_shadows(const struct home_tidy *home, size_t index, struct toolbox *tools)
{
	struct arena *arena = home->arena;
	const char *folder = tools->folders.items[index];
	const char *inside = path_below(folder, home->plan->home);
	int fd = inside && *inside && plan_mount_at(home->plan, folder)->kind == MOUNT_HOME ?
			 io_open_exact(home->fd, inside, O_RDONLY | O_DIRECTORY) :
			 -1;
	AUTO_CLOSEDIR DIR *names = fd < 0 ? NULL : must_have(fdopendir(fd));
	const struct dirent *entry;
	struct stat status;

	for (int count = 0; names && count < MAX_NAMES && (entry = readdir(names)); count++) {
		const char *name = entry->d_name;

		if (table_get(&home->planned, arena_printf(arena, "l%s/%s", inside, name)) ||
		    table_get(&home->planned, arena_printf(arena, "-%s/%s", inside, name)) ||
		    io_status(fd, name, &status) < 0 || S_ISDIR(status.st_mode) ||
		    !(status.st_mode & 0111))
			continue;

		const char *usual = tools_find(arena, tools, index, name);

		if (usual && text_equal(usual, tools_find(arena, tools, 0, name)))
			*ARRAY_ADD(arena, &tools->differences) = (struct tool_difference){
				.subject = arena_printf(arena, "%s %s/%s", home->plan->home_name,
							inside, name),
				.name = arena_printf(arena, "%s (its own %s/%s runs instead)",
						     usual, folder, name),
				.cause = "a box has put a program of that name in its home",
				.telling = TELL_ONCE
			};
	}
}

const char *tools_describe(struct arena *arena, const struct tool_difference *differences,
			   size_t count)
{
	struct strings names = { 0 };
	const char *flags = "";

	for (size_t i = 0; i < count && i < MAX_SHOWN; i++) {
		const char *grant = differences[i].grant;
		const char *flag = grant ? arena_printf(arena, " --read %s ",
							text_shell_words(arena, &grant, 1)) :
					   "";

		strings_add(arena, &names, differences[i].name);
		if (!strstr(arena_printf(arena, "%s ", flags), flag))
			flags = arena_printf(arena, "%s%.*s", flags, (int)strlen(flag) - 1, flag);
	}
	if (count > MAX_SHOWN)
		strings_printf(arena, &names, "and %zu more that `agentbox check` lists",
			       count - MAX_SHOWN);
	return arena_printf(arena, "%s: %s%s%s", strings_join(arena, &names, ", "),
			    differences->cause, *flags ? "; to allow that, add" : "", flags);
}

/* Returns whether the mark is new. If it cannot be kept, the user is only told again. */
static bool remember(const struct store *store, const char *mark)
{
	if (faccessat(store->fd, mark, F_OK, 0) == 0)
		return false;

	AUTO_CLOSE int fd = io_open_or_make_dir(store->fd, TOOLS_FOLDER);

	(void)mknodat(fd, path_name(mark), S_IFREG | 0600, 0);
	return true;
}

static int compare_causes(const void *left, const void *right)
{
	const struct tool_difference *one = left;
	const struct tool_difference *other = right;
	int order = strcmp(one->cause, other->cause);

	if (!order)
		order = (int)other->telling - (int)one->telling;
	return order ? order : strcmp(one->subject, other->subject);
}

static void tell(struct arena *arena, const struct store *store, const struct toolbox *tools)
{
	struct tool_differences news = { 0 };

	ARRAY_EACH(one, &tools->differences)
		if (one->telling == TELL_ALWAYS ||
		    (one->telling == TELL_ONCE &&
		     remember(store, tools_mark(arena, one->cause, one->subject))))
			ARRAY_APPEND(arena, &news, one);
	ARRAY_SORT(&news, compare_causes);
	for (size_t first = 0, end = 0; first < news.count; first = end) {
		while (end < news.count &&
		       text_equal(news.items[end].cause, news.items[first].cause))
			end++;
		say_whole(arena_printf(arena, "the box does not get %s",
				       tools_describe(arena, news.items + first, end - first)));
	}
}

int tools_prepare(struct arena *arena, struct plan *plan, const struct store *store, int home_fd,
		  bool is_quiet, struct error *err)
{
	AUTO_CLOSE int fd = plan->home_name ? io_open_folder(home_fd, "home") : -1;
	struct home_tidy home = { .arena = arena, .plan = plan, .fd = fd };

	if (plan->home_name && (fd < 0 || tidy(&home, home_fd) < 0))
		return fail_errno(err, "update %s/homes/%s/" PLACED_FILE, store->path,
				  plan->home_name);
	if (!plan->tools)
		return 0;

	struct toolbox tools = *plan->tools;

	/* The first addition then copies the plan's array. */
	tools.differences.capacity = tools.differences.count;
	ARRAY_EACH(mark, &tools.venv_marks)
		(void)remember(store, *mark);
	if (is_quiet)
		return 0;
	for (size_t i = 0; fd >= 0 && i < tools.folders.count; i++)
		find_shadows(&home, i, &tools);
	tell(arena, store, &tools);
	return 0;
}
