/*
 * Decides what the box reads in a hidden file that git tracks, where the view does not serve it. An
 * empty mask would have `git commit -a` commit the file empty. So the box gets the index's version,
 * which git would show it anyway. A confined git worker reads the repository.
 */
#include <sys/stat.h>

#include "base/io.h"
#include "base/path.h"
#include "base/text.h"
#include "files/git/ask.h"
#include "plan/access.h"
#include "plan/steps.h"

enum { SHOWN_MAX_BYTES = 16 << 20 };

struct tracked {
	const struct finding *finding;
	const char *path, *id;
};

struct search {
	struct arena *arena;
	const struct repo *repo;
	struct table wanted; /* of findings */
	struct {
		ARRAY_BODY(struct tracked);
	} found;
};

static void match_entry(const char *path, mode_t mode, const char *id, void *context)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct search *search = context;
	const char *top = search->repo->layout.top;
	const char *whole = path_join(&arena, top, path);

	for (const char *at = whole; S_ISREG(mode) && strlen(at) > strlen(top);
	     at = path_parent(&arena, at))
		if (table_get(&search->wanted, at))
			*ARRAY_ADD(search->arena, &search->found) =
				(struct tracked){ table_get(&search->wanted, at),
						  arena_text(search->arena, whole),
						  arena_text(search->arena, id) };
}

static bool is_same_on_disk(const char *path, struct bytes blob)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct bytes real;

	return io_read_file(&arena, AT_FDCWD, path, blob.length, &real) == 0 &&
	       bytes_equal(real, blob);
}

static int show(struct search *search, struct plan *plan, const struct tracked *tracked, int git_fd,
		struct table *shown, struct error *err)
{
	const struct finding *finding = tracked->finding;
	struct bytes *blob = arena_alloc(search->arena, sizeof(*blob));

	if (S_ISDIR(finding->type) && !finding->is_default && !finding->is_unsearched)
		return fail(
			err,
			"%s covers %s, which git tracks; without the view, `git commit -a` would "
			"delete it; untrack it with `git rm --cached`, hide \".git\" too, or move "
			"it to \"protect\"",
			finding->cause, tracked->path);
	if (!S_ISREG(finding->type))
		return 0;

	AUTO_CLOSE int blob_fd = git_open_blob(git_fd, &search->repo->layout, tracked->id);

	if (blob_fd < 0 || io_read_all(search->arena, blob_fd, SHOWN_MAX_BYTES, blob) < 0)
		return 0;
	if (finding->is_default && is_same_on_disk(finding->path, *blob))
		guard_note(plan->survey.repos.guard,
			   (struct note){ .kind = NOTE_SPARED, .path = finding->path, .first = 1 });
	else if (blob->length)
		table_put(search->arena, shown, finding->path, blob);
	return 0;
}

/* If git cannot tell, the files read as empty. */
static int look_up(struct search *search, struct plan *plan, struct table *shown, struct error *err)
{
	struct worker git = WORKER_NONE;
	int result = git_worker_start_in(&search->repo->layout, &git, err);

	if (result == 0 &&
	    git_list_index(git.channel_fd, &search->repo->layout, match_entry, search) == 0)
		ARRAY_EACH(tracked, &search->found)
			if (result == 0)
				result = show(search, plan, tracked, git.channel_fd, shown, err);
	worker_end(&git);
	return result;
}

int plan_look_up_tracked(struct arena *arena, struct plan *plan, const struct findings *masked,
			 struct table *shown, struct error *err)
{
	const struct repos *repos = &plan->survey.repos;

	ARRAY_EACH(repo, &repos->list) {
		struct search search = { .arena = arena, .repo = repo };
		const char *cause;

		ARRAY_EACH(finding, masked)
			if (repos_around(repos, (*finding)->path) == repo)
				table_put(arena, &search.wanted, (*finding)->path, *finding);
		if (search.wanted.count &&
		    plan_access(arena, plan, repo->layout.common_dir)->access &&
		    plan_guard_limit(plan, repo->layout.common_dir, S_IFDIR, &cause) &&
		    look_up(&search, plan, shown, err) < 0)
			return -1;
	}
	return 0;
}
