/*
 * Finds and keeps a box's strays, once it has ended. The caller only lists a few folders, and looks
 * at what their entries are. A files worker reads and copies them.
 */
#include "files/changes/strays.h"

#include "base/copy.h"
#include "base/io.h"
#include "base/path.h"
#include "base/text.h"
#include "base/tree.h"
#include "files/changes/confined.h"
#include "store/homes.h"

/* The caches that tools keep in the home under a name without a dot. */
#define TOOL_FOLDERS "go go/bin go/pkg sdk snap node_modules nltk_data perl5 R"

enum { MAX_NAMED = 5 };

struct strays {
	struct arena *arena;
	const struct stray_search *search;
	struct strings paths; /* from the home */
	const char *kept_in;
};

enum relation { UNRELATED, LEADS_TO_OURS, IS_OURS };

static enum relation relation_of(const struct stray_search *search, const char *path)
{
	enum relation relation = UNRELATED;

	ARRAY_EACH(ours, &search->ours) {
		if (text_equal(*ours, path))
			return IS_OURS;
		if (path_within(*ours, path))
			relation = LEADS_TO_OURS;
	}
	return relation;
}

static bool is_new_work(const struct stray_search *search, int dir_fd, const char *name)
{
	AUTO_ARENA struct arena arena = { 0 };
	const struct timespec *start = &search->start;
	struct strings names = { 0 };
	struct stat status;

	if (io_status(dir_fd, name, &status) < 0 || status.st_ctim.tv_sec < start->tv_sec ||
	    (status.st_ctim.tv_sec == start->tv_sec && status.st_ctim.tv_nsec < start->tv_nsec))
		return false;
	if (S_ISDIR(status.st_mode))
		return io_list_dir(&arena, dir_fd, name, &names) < 0 || names.count;
	return S_ISREG(status.st_mode);
}

/* Searches a folder of the home, and the folders in it that agentbox made on the way to a mount. */
static void find_in(struct strays *strays, const char *folder)
{
	struct arena *arena = strays->arena;
	const struct stray_search *search = strays->search;
	const char *inside = path_below(folder, search->home);
	AUTO_CLOSE int fd = io_open_folder(search->home_fd, *inside ? inside : ".");
	struct strings names = { 0 };

	if (fd < 0 || io_list_dir(arena, fd, ".", &names) < 0)
		return;
	ARRAY_EACH(name, &names) {
		const char *path = path_join(arena, folder, *name);
		enum relation relation = relation_of(search, path);

		if (((!*inside && **name == '.') ||
		     text_in_words(path_below(path, search->home), TOOL_FOLDERS)) &&
		    !path_within(search->workdir, path))
			continue;
		if (relation == LEADS_TO_OURS)
			find_in(strays, path);
		else if (relation == UNRELATED && is_new_work(search, fd, *name))
			strings_add(arena, &strays->paths, path_below(path, search->home));
	}
}

/* Each name of a file is copied by itself, so hard links could fill the disk many times over. */
static int count_linked(const struct tree_entry *entry, void *context)
{
	uint64_t *bytes = context;

	if (S_ISREG(entry->status.st_mode) && entry->status.st_nlink > 2)
		*bytes += (uint64_t)entry->status.st_blocks * 512;
	errno = EMLINK;
	return *bytes > 1U << 30 ? TREE_FAIL : TREE_GO_ON;
}

static int copy_strays(void *context, struct error *err)
{
	const struct strays *strays = context;
	struct arena *arena = strays->arena;
	uint64_t linked_bytes = 0;
	int result = 0;

	ARRAY_EACH(path, &strays->paths) {
		const char *copy = path_join(arena, strays->kept_in, *path);
		const char *folder = path_parent(arena, copy);
		const char *inside = path_below(folder, strays->kept_in);
		AUTO_CLOSE int from_fd = io_open_folder(strays->search->home_fd,
							*inside ? inside : ".");
		AUTO_CLOSE int to_fd = io_make_dirs(folder) < 0 ? -1 :
								  io_open_folder(AT_FDCWD, folder);

		if (from_fd < 0 || to_fd < 0 ||
		    tree_visit(from_fd, path_name(copy), count_linked, &linked_bytes) < 0 ||
		    copy_tree(from_fd, path_name(copy), to_fd) < 0)
			result = fail_errno(err, "keep all of ~/%s", *path);
	}
	return result;
}

static const char *some_of(const struct strays *strays)
{
	struct strings named = { 0 };

	for (size_t i = 0; i < strays->paths.count && i < MAX_NAMED; i++)
		strings_printf(strays->arena, &named, "~/%.100s", strays->paths.items[i]);
	if (strays->paths.count > MAX_NAMED)
		strings_printf(strays->arena, &named, "and %zu more",
			       strays->paths.count - MAX_NAMED);
	return strings_join(strays->arena, &named, ", ");
}

void strays_keep(struct arena *arena, const struct stray_search *search, struct strings *news)
{
	struct strays strays = { .arena = arena, .search = search };
	struct error err;

	/* A lasting home loses nothing, and is beside no project that lies outside it. */
	if (search->home_name && !path_within(search->workdir, search->home))
		return;
	find_in(&strays, search->home);
	if (!strays.paths.count)
		return;

	const char *name = search->home_name ? search->home_name :
					       arena_printf(arena, "left-%s", search->run_id);
	struct files_job job = files_job_in(arena, search->store, -1, copy_strays, &strays);

	strays.kept_in = home_path(arena, search->store->path, name);
	job.source_fd = search->home_fd;
	strings_printf(arena, news,
		       "the box has left work outside the project, in its own home: %s; "
		       "you find that in %s",
		       some_of(&strays), text_shell_words(arena, &strays.kept_in, 1));
	if (!search->home_name && files_call(&job, &err) < 0)
		strings_add_copy(arena, news, err.text);
}
