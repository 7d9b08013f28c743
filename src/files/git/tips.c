/*
 * Keeps each repository's log of tips up to date as runs begin and end.
 *
 * A run leaves a marker beside the log, with a survey of the refs from before its first change. At
 * its end, all that differs from that survey is logged as a box's, and the marker goes. The next
 * run does the same for a run that was killed. A tip is logged as the user's only while there is no
 * marker at all, so what the user does beside a box counts as the box's, and never the reverse.
 */
#include "files/git/tips.h"

#include <sys/stat.h>

#include "base/io.h"
#include "base/text.h"
#include "files/git/plain.h"
#include "files/git/tips_log.h"

#define MARKER "run-"
/* Stands for all killed runs that could not be logged. It is empty: every ref counts as moved. */
#define UNSETTLED_MARKER MARKER "unsettled"

enum { MAX_MARKER_BYTES = 32 << 20, MAX_BROUGHT_IN_RUN = 16384, MAX_USER_TIPS = 1024 };

/* A running run locks one byte of TIPS_FOLDER, which needs no further descriptor. */
static struct flock lock_of(const char *run_id, short type)
{
	return (struct flock){ .l_type = type,
			       .l_start = (off_t)(text_hash(run_id) >> 2),
			       .l_len = 1 };
}

static bool may_be_running(const struct tips *tips, const char *run_id)
{
	struct flock lock = lock_of(run_id, F_WRLCK);

	return fcntl(tips->folder_fd, F_OFD_GETLK, &lock) < 0 || lock.l_type != F_UNLCK;
}

static const char *own_marker(const struct tips *tips, struct tips_log *log)
{
	return arena_printf(&log->arena, MARKER "%s", tips->run_id);
}

static int write_marker(const struct tips *tips, struct tips_log *log, const struct table *survey)
{
	struct strings lines = { 0 };

	TABLE_EACH(slot, survey)
		strings_printf(&log->arena, &lines, "%s %s\n", (char *)slot->value, slot->name);
	return io_replace_file(log->folder_fd, own_marker(tips, log),
			       strings_join(&log->arena, &lines, ""), 0600);
}

/* A damaged marker is safe: a ref that is missing from it counts as moved by the box. */
static struct table read_marker(struct tips_log *log, const char *marker)
{
	struct table survey = { 0 };
	struct bytes text = { 0 };

	if (io_read_file(&log->arena, log->folder_fd, marker, MAX_MARKER_BYTES, &text) < 0)
		return survey;
	for (char *name; (name = strsep(&text.data, "\n"));) {
		char *id = strsep(&name, " ");

		if (name && git_is_id(id))
			table_put(&log->arena, &survey, name, id);
	}
	return survey;
}

struct table tips_first_survey(const struct tips *tips, struct tips_log *log)
{
	return read_marker(log, own_marker(tips, log));
}

/* Maps each name to the index of its record of this kind. A pointer would not survive growth. */
static struct table indexes_of(struct tips_log *log, enum tip_kind kind)
{
	struct table indexes = { 0 };

	for (size_t i = 0; i < log->count; i++)
		if (log->items[i].kind == kind)
			table_put(&log->arena, &indexes, log->items[i].name,
				  memcpy(arena_alloc(&log->arena, sizeof(i)), &i, sizeof(i)));
	return indexes;
}

static struct tip_record *record_of(const struct tips_log *log, const struct table *indexes,
				    const char *name)
{
	const size_t *index = table_get(indexes, name);

	return index ? &log->items[*index] : NULL;
}

static void retire(struct tips_log *log, struct tip_record *record)
{
	if (!record)
		return;
	record->kind = record->kind == TIP_USER ? TIP_FORMER : TIP_DROPPED;
	log->is_changed = true;
}

/* A tip that is not where a box left it has been moved by the user. */
static void log_user_tips(struct tips_log *log, const struct table *now)
{
	const struct table users = indexes_of(log, TIP_USER);
	const struct table boxes = indexes_of(log, TIP_BOX);
	size_t count = 0;

	ARRAY_EACH(record, log) {
		if ((record->kind == TIP_USER || record->kind == TIP_BOX) &&
		    !table_get(now, record->name))
			retire(log, record);
		count += record->kind == TIP_USER;
	}
	TABLE_EACH(slot, now) {
		struct tip_record *user = record_of(log, &users, slot->name);
		struct tip_record *box = record_of(log, &boxes, slot->name);

		if (!tips_is_branch(slot->name) || (box && text_equal(box->id, slot->value)))
			continue;
		retire(log, box);
		if (user ? text_equal(user->id, slot->value) : ++count > MAX_USER_TIPS)
			continue;
		retire(log, user);
		tips_log_add(log, TIP_USER, slot->value, slot->name);
	}
}

static void log_box_tips(struct tips_log *log, const struct table *before, const struct table *now)
{
	const struct table boxes = indexes_of(log, TIP_BOX);

	TABLE_EACH(slot, now) {
		if (!tips_is_branch(slot->name) || !tips_has_moved(before, slot->name, slot->value))
			continue;
		retire(log, record_of(log, &boxes, slot->name));
		tips_log_add(log, TIP_BOX, slot->value, slot->name);
	}
}

struct run_record {
	struct tips_log *log;
	struct table marks;
	size_t added;
	git_entry_visitor *visit; /* may be NULL */
	void *context;
};

static void log_brought(const char *path, mode_t mode, const char *id, void *context)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct run_record *run_record = context;
	struct tips_log *log = run_record->log;
	const char *mark = tips_file_mark(&arena, path, id, mode & S_IXUSR);

	if ((mode && !id) || table_get(&run_record->marks, mark) ||
	    ++run_record->added > MAX_BROUGHT_IN_RUN)
		return;
	table_put(&log->arena, &run_record->marks, mark, log);
	tips_log_add(log, TIP_BROUGHT, arena_text(&log->arena, mark), "");
}

static void log_and_visit(const char *path, mode_t mode, const char *id, void *context)
{
	const struct run_record *run_record = context;

	log_brought(path, mode, id, context);
	if (run_record->visit)
		run_record->visit(path, mode, id, run_record->context);
}

/* The user's next commit, in any work tree, takes what a box has staged there. */
static int log_staged(const struct tips *tips, const struct git_layout *layout,
		      struct run_record *run_record)
{
	struct arena *arena = &run_record->log->arena;
	struct strings git_dirs = { 0 };

	if (tips_list_git_dirs(arena, layout->common_dir, &git_dirs) < 0)
		return -1;
	ARRAY_EACH(git_dir, &git_dirs) {
		const struct git_layout own = tips_bare_layout(arena, layout->common_dir, *git_dir);
		bool is_asked = text_equal(own.git_dir, layout->git_dir);

		if (tips_visit_staged(tips->git_fd, &own, is_asked ? log_and_visit : log_brought,
				      run_record) < 0 &&
		    is_asked)
			return -1;
	}
	return 0;
}

/* Logs all that differs from the marker's survey as a box's, and removes the marker. */
static int log_run(const struct tips *tips, const struct git_layout *layout, const char *marker,
		   const struct table *now, struct run_record run_record)
{
	struct tips_log *log = run_record.log;
	const struct table before = read_marker(log, marker);
	const struct git_layout bare = tips_bare_layout(&log->arena, layout->common_dir, ".");
	bool is_cut = false;

	ARRAY_EACH(record, log)
		if (record->kind == TIP_BROUGHT)
			table_put(&log->arena, &run_record.marks, record->id, log);
	log_box_tips(log, &before, now);

	bool is_whole = tips_visit_commits(tips->git_fd, &bare, &before, now, log_and_visit,
					   &run_record, &is_cut) == 0;

	is_whole &= tips_visit_moves(tips->git_fd, &bare, &before, now,
				     is_cut || !is_whole ? log_and_visit : log_brought,
				     &run_record) == 0;
	is_whole &= log_staged(tips, layout, &run_record) == 0;
	if (!is_whole || run_record.added > MAX_BROUGHT_IN_RUN ||
	    (is_cut && !table_get(&before, "HEAD:.")))
		tips_log_add_flood(log);
	if (tips_log_save(log) < 0 || unlinkat(log->folder_fd, marker, 0) < 0)
		return -1;
	return is_whole ? 0 : -1;
}

static bool has_marker(const struct tips_log *log, const char *marker)
{
	return faccessat(log->folder_fd, marker, F_OK, 0) == 0 || errno != ENOENT;
}

/* `now` is NULL if the survey failed. Returns whether any other run's marker is left. */
static bool log_killed_runs(const struct tips *tips, struct tips_log *log, const char *common_dir,
			    const struct table *now)
{
	const struct git_layout layout = tips_bare_layout(&log->arena, common_dir, ".");
	struct strings names = { 0 };
	bool is_any_left = io_list_dir(&log->arena, log->folder_fd, ".", &names) < 0;

	ARRAY_EACH(name, &names) {
		const char *run_id = text_after(*name, MARKER);

		if (!run_id || text_equal(run_id, tips->run_id))
			continue;
		if (may_be_running(tips, run_id))
			is_any_left = true;
		else if (now)
			(void)log_run(tips, &layout, *name, now, (struct run_record){ .log = log });
		else if (!text_equal(*name, UNSETTLED_MARKER) &&
			 io_replace_file(log->folder_fd, UNSETTLED_MARKER, "", 0600) == 0)
			(void)unlinkat(log->folder_fd, *name, 0);
		is_any_left |= has_marker(log, *name);
	}
	return is_any_left;
}

/* Returns 1 if it has left an empty marker, 0 if the run had a marker already, or -1. */
static int mark_as_running(const struct tips *tips, const char *common_dir, struct tips_log *log)
{
	struct flock lock = lock_of(tips->run_id, F_RDLCK);

	if (fcntl(tips->folder_fd, F_OFD_SETLK, &lock) < 0 ||
	    tips_log_open(tips, common_dir, log) < 0)
		return -1;
	if (faccessat(log->folder_fd, own_marker(tips, log), F_OK, 0) == 0)
		return 0;
	return write_marker(tips, log, &(struct table){ 0 }) < 0 ? -1 : 1;
}

int tips_begin_made(const struct tips *tips, const char *common_dir)
{
	AUTO_TIPS_LOG(log);

	return mark_as_running(tips, common_dir, &log) < 0 ? -1 : 0;
}

int tips_begin(const struct tips *tips, const char *common_dir)
{
	AUTO_TIPS_LOG(log);
	struct table now = { 0 };
	int marked = mark_as_running(tips, common_dir, &log);

	if (marked <= 0)
		return marked;

	bool has_survey = tips_survey(&log.arena, tips->git_fd, common_dir, &now) == 0;
	bool is_alone = !log_killed_runs(tips, &log, common_dir, has_survey ? &now : NULL);

	if (has_survey && is_alone)
		log_user_tips(&log, &now);
	/* If either write fails, the empty marker stays, and every ref counts as the box's. */
	if (has_survey && tips_log_save(&log) == 0)
		(void)write_marker(tips, &log, &now);
	return 0;
}

int tips_end(const struct tips *tips, const struct git_layout *layout, git_entry_visitor *visit,
	     void *context)
{
	AUTO_TIPS_LOG(log);
	struct table now = { 0 };

	if (tips_log_open(tips, layout->common_dir, &log) < 0)
		return -1;
	/* An earlier call, for another work tree of this repository, has logged the commits. */
	if (!has_marker(&log, own_marker(tips, &log)))
		return tips_visit_staged(tips->git_fd, layout, visit, context);
	if (tips_survey(&log.arena, tips->git_fd, layout->common_dir, &now) < 0)
		return -1;
	return log_run(tips, layout, own_marker(tips, &log), &now,
		       (struct run_record){ .log = &log, .visit = visit, .context = context });
}
