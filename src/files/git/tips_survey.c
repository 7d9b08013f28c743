/* Asks git where a repository's refs are, and what has changed between two such surveys. */
#include <sys/stat.h>

#include "base/path.h"
#include "base/text.h"
#include "files/git/plain.h"
#include "files/git/question.h"
#include "files/git/tips_log.h"

#define MAIN_HEAD "HEAD:."

enum { MAX_WORK_TREES = 256, MAX_REF_BYTES = 1024 };

bool tips_is_branch(const char *name)
{
	return text_after(name, "refs/heads/") || text_after(name, "upstream:");
}

static bool is_branch_or_head(const char *name)
{
	return tips_is_branch(name) || text_after(name, "HEAD:");
}

struct git_layout tips_bare_layout(struct arena *arena, const char *common_dir, const char *git_dir)
{
	const char *path = path_join(arena, common_dir, git_dir);

	return (struct git_layout){ .top = path, .git_dir = path, .common_dir = common_dir };
}

int tips_list_git_dirs(struct arena *arena, const char *common_dir, struct strings *out)
{
	AUTO_CLOSE int fd = io_open_folder(AT_FDCWD, path_join(arena, common_dir, "worktrees"));
	struct strings names = { 0 };

	if (fd < 0 ? !io_has_no_way() :
		     io_list_dir(arena, fd, ".", &names) < 0 || names.count > MAX_WORK_TREES)
		return -1;
	strings_add(arena, out, ".");
	ARRAY_EACH(name, &names)
		strings_printf(arena, out, "worktrees/%s", *name);
	return 0;
}

static void add(struct arena *arena, struct table *survey, const char *kind, const char *name,
		const char *id)
{
	if (id && git_is_id(id) && strlen(name) <= MAX_REF_BYTES)
		table_put(arena, survey, arena_printf(arena, "%s%s", kind, name), (void *)id);
}

/* Each line is "ID REF UPSTREAM". */
static int add_refs(struct arena *arena, int git_fd, const struct git_layout *layout,
		    struct table *survey)
{
	struct strings lines = { 0 };
	struct table upstreams = { 0 };

	if (git_ask_lines(arena, git_fd, layout, ASK_REFS, NULL, &lines) < 0)
		return -1;
	ARRAY_EACH(line, &lines) {
		char *upstream = (char *)*line;
		const char *id = strsep(&upstream, " ");
		const char *name = strsep(&upstream, " ");

		if (!name || !upstream)
			return -1;
		add(arena, survey, "", name, id);
		if (*upstream)
			table_put(arena, &upstreams, name, upstream);
	}
	TABLE_EACH(slot, &upstreams)
		add(arena, survey, "upstream:", slot->name, table_get(survey, slot->value));
	return 0;
}

int tips_survey(struct arena *arena, int git_fd, const char *common_dir, struct table *out)
{
	const struct git_layout layout = tips_bare_layout(arena, common_dir, ".");
	struct strings git_dirs = { 0 };
	struct strings stashes = { 0 };

	if (add_refs(arena, git_fd, &layout, out) < 0 ||
	    tips_list_git_dirs(arena, common_dir, &git_dirs) < 0 ||
	    (table_get(out, "refs/stash") &&
	     git_ask_lines(arena, git_fd, &layout, ASK_STASHES, NULL, &stashes) < 0))
		return -1;
	ARRAY_EACH(id, &stashes)
		add(arena, out, "stash:", *id, *id);
	ARRAY_EACH(git_dir, &git_dirs) {
		const struct git_layout own = tips_bare_layout(arena, common_dir, *git_dir);
		struct strings head = { 0 };

		/* A work tree that git cannot read is of no use to the user's git either. */
		if (git_ask_lines(arena, git_fd, &own, ASK_HEAD, NULL, &head) == 0 && head.count)
			add(arena, out, "HEAD:", text_shown(arena, *git_dir), head.items[0]);
	}
	return 0;
}

/*
 * Each change is two fields: ":MODE MODE ID ID STATUS" and the path. A merge has a further colon,
 * mode and id for each further parent. The last mode and the last id are the result's.
 */
static int visit_changes(int git_fd, const struct git_layout *layout, enum git_question question,
			 const struct strings *lines, git_entry_visitor *visit, void *context)
{
	AUTO_ANSWER struct git_answer answer = { 0 };

	if (lines && !lines->count)
		return 0;
	if (git_ask(git_fd, layout, question, lines, &answer) < 0)
		return -1;
	for (struct git_answer rest = answer; rest.length;) {
		AUTO_ARENA struct arena arena = { 0 };
		const char *field = git_take_field(&rest);
		const char *path = git_take_field(&rest);
		struct strings words = text_split(&arena, field ? field : "", ": ");

		if (!path || words.count < 5)
			return -1;

		mode_t mode = (mode_t)strtoul(words.items[words.count / 2 - 1], NULL, 8);
		bool is_conflict = text_equal(words.items[words.count - 1], "U");

		if (git_is_tracked_path(path))
			visit(path, is_conflict ? S_IFREG | 0644 : mode,
			      mode && !is_conflict ? words.items[words.count - 2] : NULL, context);
	}
	return 0;
}

bool tips_has_moved(const struct table *before, const char *name, const char *id)
{
	const char *old = table_get(before, name);

	return !old || !text_equal(old, id);
}

/* For branches, a commit is new if no branch had it before, even if it had been fetched. */
static int list_commits(struct arena *arena, int git_fd, const struct git_layout *layout,
			const struct table *surveys[2], bool of_branches, struct strings *out)
{
	struct strings lines = { 0 };

	TABLE_EACH(slot, surveys[1])
		if (is_branch_or_head(slot->name) == of_branches &&
		    tips_has_moved(surveys[0], slot->name, slot->value))
			strings_add(arena, &lines, slot->value);
	if (!lines.count)
		return 0;
	TABLE_EACH(slot, surveys[0])
		if (!of_branches || is_branch_or_head(slot->name))
			strings_printf(arena, &lines, "^%s", (char *)slot->value);
	return git_ask_lines(arena, git_fd, layout, ASK_COMMITS, &lines, out);
}

int tips_visit_commits(int git_fd, const struct git_layout *layout, const struct table *before,
		       const struct table *after, git_entry_visitor *visit, void *context,
		       bool *is_cut)
{
	AUTO_ARENA struct arena arena = { 0 };
	const struct table *surveys[] = { before, after };
	struct strings commits = { 0 };

	if (list_commits(&arena, git_fd, layout, surveys, true, &commits) < 0)
		return -1;
	*is_cut = commits.count >= GIT_MAX_COMMITS;
	if (list_commits(&arena, git_fd, layout, surveys, false, &commits) < 0)
		return -1;
	return visit_changes(git_fd, layout, ASK_CHANGES, &commits, visit, context);
}

int tips_visit_moves(int git_fd, const struct git_layout *layout, const struct table *before,
		     const struct table *after, git_entry_visitor *visit, void *context)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct table seen = { 0 };
	struct strings pairs = { 0 };

	TABLE_EACH(slot, after) {
		const char *old = table_get(before, slot->name);
		const char *base = old ? old : table_get(before, MAIN_HEAD);

		if (!base || !is_branch_or_head(slot->name) || text_equal(base, slot->value))
			continue;

		char *pair = arena_printf(&arena, "%s %s", (char *)slot->value, base);

		if (!table_get(&seen, pair))
			strings_add(&arena, &pairs, pair);
		table_put(&arena, &seen, pair, pair);
	}
	return visit_changes(git_fd, layout, ASK_CHANGES, &pairs, visit, context);
}

/* Before the first commit there is no HEAD to compare with, and all of the index is new. */
int tips_visit_staged(int git_fd, const struct git_layout *layout, git_entry_visitor *visit,
		      void *context)
{
	AUTO_ARENA struct arena arena = { 0 };

	if (access(path_join(&arena, layout->git_dir, "index"), F_OK) < 0 && errno == ENOENT)
		return 0;
	if (visit_changes(git_fd, layout, ASK_STAGED, NULL, visit, context) == 0)
		return 0;
	return git_list_index(git_fd, layout, visit, context);
}
