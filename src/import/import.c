/* The import worker: takes back what is no longer imported, and then brings each item. */
#include "import/import.h"

#include <sys/file.h>

#include "base/path.h"
#include "base/pattern.h"
#include "base/text.h"
#include "host/territory.h"
#include "import/job.h"
#include "plan/access.h"
#include "plan/steps.h"

static const char *spelled(struct arena *arena, const struct plan *plan, const char *target)
{
	return path_moved(arena, target, plan->home, plan->caller->home);
}

const char *job_shown(const struct job *job, const char *path)
{
	const char *rest = path_below(path, job->plan->caller->home);

	return rest ? arena_printf(job->arena, "~/%s", rest) : path;
}

const struct strings *job_additions(const struct job *job, const char *path)
{
	struct strings *texts = arena_alloc(job->arena, sizeof(*texts));

	ARRAY_EACH(file, &job->request->additions)
		if (text_equal(file->target, path))
			strings_add(job->arena, texts, file->text);
	return texts;
}

bool job_mentions(const struct job *job, const char *path)
{
	ARRAY_EACH(rule, &job->plan->policy->import)
		if (import_rule_covers(rule, path))
			return true;
	return false;
}

bool job_is_territory(const struct job *job, const char *path)
{
	return plan_is_box_territory(job->plan, path) || territory_has(job->plan->caller, path);
}

bool job_is_in_own_folder(const struct job *job, const char *real)
{
	ARRAY_EACH(folder, &job->own_folders)
		if (path_within(real, *folder))
			return true;
	return false;
}

struct import_item *job_add_item(struct job *job, const char *path)
{
	struct import_item *item = arena_alloc(job->arena, sizeof(*item));

	item->path = path;
	*ARRAY_ADD(job->arena, &job->items) = item;
	table_put(job->arena, &job->items.by_path, path, item);
	return item;
}

void job_record(struct job *job, const struct import_item *item, struct record *record,
		uint64_t stamp, const char *settings, const char *lines)
{
	record->source = item->source ? item->source : "";
	record->stamp = stamp;
	record->copy_stamp = home_stamp(&job->home, record->path);
	record->settings = settings;
	record->lines = lines;
	job->ledger.has_changed = true;
}

int job_open_source(const struct job *job, const struct import_item *item, struct stat *status)
{
	AUTO_CLOSE int found_fd = io_open_exact(AT_FDCWD, item->source, O_PATH);
	AUTO_CLOSE int fd = found_fd < 0 ? -1 : io_follow_to_regular(AT_FDCWD, FD_PATH(found_fd));

	if (fd >= 0 && fstat(fd, status) == 0)
		return take_fd(&fd);
	job_say(job, "%s is not in the box: %s", job_shown(job, item->path), strerror(errno));
	return -1;
}

/* All the `keep` lists for a file add up. Without one, the file is not a settings file. */
static const struct rules *keep_for(const struct job *job, const char *path)
{
	struct rules *all = NULL;

	ARRAY_EACH(rule, &job->plan->policy->import) {
		const char *rest = rule->keep ? path_below(path, rule->base) : NULL;

		if (!rest || !pattern_match(rule->pattern ? rule->pattern : "", rest))
			continue;
		all = all ? all : arena_alloc(job->arena, sizeof(*all));
		ARRAY_EACH(kept, rule->keep)
			*ARRAY_ADD(job->arena, all) = *kept;
	}
	return all;
}

static uint64_t stamp_of_bans(const struct import_bans *bans)
{
	uint64_t stamp = 0;

	ARRAY_EACH(ban, bans)
		stamp = stamp_with(stamp_with(stamp + ban->negated, ban->text),
				   ban->base ? ban->base : "");
	return stamp;
}

/* Init writes the policy's other `files`. */
static bool is_ours_to_write(const struct job *job, const char *path)
{
	const char *target = plan_real_target(job->arena, job->plan, path);

	ARRAY_EACH(file, &job->plan->files)
		if (path_within(target, file->target) || path_within(file->target, target))
			return false;
	return import_has_room(job->arena, job->plan, path);
}

static const char *in_home(const struct job *job, const char *path)
{
	return path_below(path, job->plan->caller->home);
}

/* Matching every file against the bans would be slow, so one that has passed them is not tried. */
static void drop_banned(struct job *job, const struct import_bans *bans, bool are_new)
{
	ARRAY_EACH(each, &job->items) {
		struct import_item *item = *each;
		const struct record *record = table_get(&job->ledger.records,
							in_home(job, item->path));

		if ((are_new || !record || !text_equal(record->source, item->source)) &&
		    (import_ban_on(bans, item->path, item->source) ||
		     import_ban_on(bans,
				   import_source_of(job->arena, job->plan->policy, item->path),
				   item->source)))
			*item = (struct import_item){ .path = item->path };
	}
}

/* A plain copy that a box has changed is the box's own from now on. */
static int take_back(struct job *job, const char *path, struct record *record)
{
	if (*record->settings) {
		if (sync_settings(job, &(struct import_item){ .path = path }, &(struct rules){ 0 },
				  record) < 0)
			return -1;
	} else if (record->copy_stamp &&
		   home_stamp(&job->home, record->path) == record->copy_stamp &&
		   home_remove_file(&job->home, record->path) < 0) {
		return fail_errno(job->err, "remove ~/%s from the box's home", record->path);
	}
	table_put(job->arena, &job->ledger.records, record->path, NULL);
	job->ledger.has_changed = true;
	return 0;
}

static bool is_wanted(const struct job *job, const struct import_item *item)
{
	return item && (item->source || job_additions(job, item->path)->count);
}

/* Agents share a home, so a copy that this policy does not mention is left for another's. */
static int take_back_stale(struct job *job, const struct import_bans *bans, bool are_new)
{
	TABLE_EACH(slot, &job->ledger.records) {
		struct record *record = slot->value;
		const char *path = path_join(job->arena, job->plan->caller->home, record->path);
		const char *source = *record->source ? record->source : path;

		if (is_wanted(job, table_get(&job->items.by_path, path)) ||
		    !(job_mentions(job, path) ||
		      (*record->lines == '/' && job_mentions(job, record->lines)) ||
		      (are_new && import_ban_on(bans, path, source))))
			continue;
		/* Under a grant it stays for now, but no longer counts as having passed the bans.
		 */
		if (!is_ours_to_write(job, path))
			record->source = "";
		else if (take_back(job, path, record) < 0)
			return -1;
	}
	return 0;
}

static int bring(struct job *job, const struct import_item *item)
{
	const char *path = in_home(job, item->path);
	const struct rules *keep = item->link ? NULL : keep_for(job, item->path);
	struct record *record = table_get(&job->ledger.records, path);

	if (!record) {
		record = arena_alloc(job->arena, sizeof(*record));
		record->path = path;
		record->source = record->settings = record->lines = "";
		table_put(job->arena, &job->ledger.records, path, record);
	}
	if (keep)
		return sync_settings(job, item, keep, record);
	return sync_plain(job, item, record) < 0 ?
		       fail_errno(job->err, "copy ~/%s into the box's home", path) :
		       0;
}

static int bring_all(struct job *job)
{
	const struct import_bans bans = import_bans(job->arena, job->plan);
	const uint64_t bans_stamp = stamp_of_bans(&bans);
	const bool are_new = bans_stamp != job->ledger.bans_stamp;

	gather_items(job);
	drop_banned(job, &bans, are_new);
	gather_includes(job, &bans);
	ARRAY_EACH(file, &job->request->additions)
		if (!table_get(&job->items.by_path, file->target))
			job_add_item(job, file->target);
	if (take_back_stale(job, &bans, are_new) < 0)
		return -1;
	ARRAY_EACH(item, &job->items)
		if (is_wanted(job, *item) && is_ours_to_write(job, (*item)->path) &&
		    bring(job, *item) < 0)
			return -1;
	job->ledger.bans_stamp = bans_stamp;
	job->ledger.has_changed |= are_new;
	return 0;
}

static int be_worker(int channel_fd, void *context, struct error *err)
{
	const struct import_request *request = context;
	const int dir_fd = request->ledger_fd;
	AUTO_ARENA struct arena arena = { 0 };
	struct job job = {
		.arena = &arena,
		.request = request,
		.plan = request->plan,
		.home = { .arena = &arena, .home_fd = request->home_fd, .folder_fd = -1 },
		.err = err
	};
	AUTO_CLOSE int lock_fd = dir_fd < 0 ? -1 :
					      openat(dir_fd, LEDGER_FILE ".lock",
						     O_RDWR | O_CREAT | O_CLOEXEC, 0600);

	(void)channel_fd;
	if (dir_fd >= 0 && (lock_fd < 0 || flock(lock_fd, LOCK_EX) < 0))
		return fail_errno(err, "lock the box's home");
	ledger_load(&arena, dir_fd, &job.ledger);

	const int result = bring_all(&job);

	/* After a failure, some records have passed the old bans and some the new. */
	if (result < 0)
		job.ledger.bans_stamp = 0;
	if (dir_fd >= 0 && job.ledger.has_changed && ledger_save(dir_fd, &job.ledger) < 0 &&
	    result == 0)
		return fail_errno(err, "record what was copied into the box's home");
	return result;
}

bool import_is_needed(const struct import_request *request)
{
	const struct policy *policy = request->plan->policy;

	return policy->import.count ||
	       ((policy->never_read.count || policy->sensitive.count) && request->ledger_fd >= 0 &&
		faccessat(request->ledger_fd, LEDGER_FILE, F_OK, 0) == 0);
}

void import_take_files(struct arena *arena, struct plan *plan, struct import_request *request)
{
	size_t left = 0;

	ARRAY_EACH(file, &plan->files) {
		const char *path = spelled(arena, plan, file->target);
		bool is_named = false;

		ARRAY_EACH(rule, &plan->policy->import)
			is_named |= !rule->negated && text_equal(rule->path, path);
		if (is_named && import_has_room(arena, plan, path))
			*ARRAY_ADD(arena, &request->additions) =
				(struct plan_file){ .target = path, .text = file->text };
		else
			plan->files.items[left++] = *file;
	}
	plan->files.count = left;
}

int import_start(struct import_request *request, struct worker *out, struct error *err)
{
	return worker_start(&(struct worker_job){ ROLE_IMPORT, be_worker, request,
						  WORKER_KEEPS(STDERR_FILENO, request->home_fd,
							       request->ledger_fd) },
			    out, err);
}
