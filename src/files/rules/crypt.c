/* Hides the files that git-crypt has decrypted. Each work tree's list is crypt/KEY in the store. */
#include "files/rules/crypt.h"

#include "base/io.h"
#include "base/path.h"
#include "base/text.h"
#include "files/git/ask.h"

#define CRYPT_FOLDER "crypt"

enum { LIST_MAX_BYTES = 64 << 20 };

struct hiding {
	struct guard *guard;
	const char *top;
};

bool crypt_is_unlocked(const struct git_layout *layout)
{
	AUTO_ARENA struct arena arena = { 0 };

	return layout->git_dir &&
	       die_on_resource_error(
		       access(path_join(&arena, layout->git_dir, "git-crypt/keys"), F_OK)) == 0;
}

static void hide(const char *path, mode_t mode, const char *id, void *context)
{
	AUTO_ARENA struct arena arena = { 0 };
	const struct hiding *hiding = context;
	const char *whole = path_join(&arena, hiding->top, path);

	(void)mode;
	(void)id;
	if (path_within(whole, hiding->top) && !text_equal(whole, hiding->top))
		guard_cover(hiding->guard, whole, hiding->guard->crypt_rule);
}

int crypt_hide_listed(struct guard *guard, const struct git_layout *layout, int git_fd)
{
	return git_list_encrypted(git_fd, layout, hide, &(struct hiding){ guard, layout->top });
}

static int hide_remembered(struct guard *guard, const char *top, const char *state_dir,
			   struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	const char *path = arena_printf(&arena, "%s/" CRYPT_FOLDER "/%s", state_dir,
					store_project_key(&arena, top));
	struct bytes list;

	if (io_read_file(&arena, AT_FDCWD, path, LIST_MAX_BYTES, &list) < 0)
		return errno == ENOENT ? 0 : fail_errno(err, "read %s", path);

	TEXT_EACH(line, &arena, list.data, "\n")
		hide(*line, 0, NULL, &(struct hiding){ guard, top });
	return 0;
}

int crypt_hide_all(struct repos *repos, const char *state_dir, struct error *err)
{
	ARRAY_EACH(repo, &repos->list) {
		const struct git_layout *layout = &repo->layout;
		struct worker git = WORKER_NONE;

		if (!crypt_is_unlocked(layout))
			continue;
		if (git_worker_start_in(layout, &git, err) < 0)
			return -1;

		int result = crypt_hide_listed(repos->guard, layout, git.channel_fd);

		worker_end(&git);
		if (result < 0)
			return fail(
				err,
				"git cannot tell which files git-crypt has decrypted in %s; see "
				"that `git ls-files` works there, or run `git-crypt lock`",
				layout->top);
		if (hide_remembered(repos->guard, layout->top, state_dir, err) < 0)
			return -1;
	}
	return 0;
}

int crypt_remember(const struct repos *repos, const struct store *store, struct error *err)
{
	ARRAY_EACH(repo, &repos->list) {
		AUTO_ARENA struct arena arena = { 0 };
		struct strings lines = { 0 };

		ARRAY_EACH(note, &repos->guard->notes)
			if (note->kind == NOTE_START &&
			    note->first == (uint64_t)repos->guard->crypt_rule &&
			    repos_around(repos, note->path) == repo)
				strings_add(&arena, &lines,
					    path_below(note->path, repo->layout.top));
		if (!lines.count)
			continue;

		AUTO_CLOSE int folder_fd = io_open_or_make_dir(store->fd, CRYPT_FOLDER);

		if (folder_fd < 0 ||
		    io_replace_file(folder_fd, store_project_key(&arena, repo->layout.top),
				    strings_join(&arena, &lines, "\n"), 0600) < 0)
			return fail_errno(err, "record git-crypt's files in %s", store->path);
	}
	return 0;
}
