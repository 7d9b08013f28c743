/*
 * Follows the "@PATH" words by which an instructions file includes another. Only Markdown in the
 * home is copied, and only on the word of a file that no box could have written. The rest is named.
 */
#include "base/path.h"
#include "base/text.h"
#include "host/territory.h"
#include "import/job.h"
#include "plan/access.h"

enum { MAX_HOPS = 5 /* Claude Code's own limit */, MAX_WORDS = 256, MAX_BYTES = 1 << 20 };

struct trail {
	struct job *job;
	const struct import_bans *bans;
	const char *start; /* the file that the policy names */
	struct table seen;
};

/* Why a file cannot be copied unasked, with the fix; or NULL. */
static const char *obstacle(const struct job *job, const struct import_item *from, const char *path,
			    const struct resolution *found)
{
	bool is_planted = job_is_territory(job, from->source);

	ARRAY_EACH(link, &found->links)
		is_planted |= job_is_territory(job, path_parent(job->arena, link->location));
	if (is_planted)
		return "a box could have chosen it, so read it before you add it to "
		       "filesystem.import";
	if (!path_within(path, job->plan->caller->home))
		return "grant it with --read";
	return text_ends_with(path, ".md") ? NULL : "add it to filesystem.import";
}

/* Returns NULL if the box has the file anyway, or is not to have it. */
static const struct import_item *take(struct trail *trail, const struct import_item *from,
				      const char *path, const char *source)
{
	struct job *job = trail->job;
	const struct resolution *found = resolve_path(job->arena, source);
	struct stat status;

	if (!S_ISREG(found->mode) || lstat(found->real, &status) < 0 ||
	    plan_shows_in_place(job->plan, resolve_path(job->arena, path)->real) ||
	    job_mentions(job, path) || job_is_in_own_folder(job, found->real) ||
	    import_ban_on(trail->bans, path, found->real))
		return NULL;

	const char *fix = status.st_size > MAX_BYTES ?
				  "it is over 1 MiB, so add it to filesystem.import" :
				  obstacle(job, from, path, found);

	if (fix) {
		job_say(job, "%s includes %s, which is not in the box; %s",
			job_shown(job, from->path), job_shown(job, path), fix);
		return NULL;
	}

	struct import_item *item = job_add_item(job, path);

	item->source = found->real;
	item->stamp = stamp_of_file(&status);
	item->included_by = trail->start;
	return item;
}

static void follow(struct trail *trail, const struct import_item *from, int hops);

/* If the file is a link, a relative name may be meant from either of its folders. */
static void follow_name(struct trail *trail, const struct import_item *from, const char *name,
			int hops)
{
	struct job *job = trail->job;
	struct arena *arena = job->arena;
	const char *in_home = text_after(name, "~/");
	const char *path = in_home ? path_join(arena, job->plan->caller->home, in_home) :
				     path_join(arena, path_parent(arena, from->path), name);
	const char *source = path_join(arena, path_parent(arena, from->source), name);
	const struct import_item *item = table_get(&job->items.by_path, path);

	if (table_get(&trail->seen, path))
		return;
	table_put(arena, &trail->seen, path, trail);
	if (in_home || access(source, F_OK) < 0)
		source = import_source_of(arena, job->plan->policy, path);
	item = item ? item : take(trail, from, path, source);
	if (item && hops < MAX_HOPS)
		follow(trail, item, hops + 1);
}

static void follow(struct trail *trail, const struct import_item *from, int hops)
{
	struct arena *arena = trail->job->arena;
	const char *text = from->source && !from->link && text_ends_with(from->path, ".md") ?
				   io_read_text(arena, AT_FDCWD, from->source, MAX_BYTES) :
				   NULL;
	bool is_in_code = false;

	TEXT_EACH(word, arena, text && text_after(text, "\xef\xbb\xbf") ? text + 3 : text,
		  " \t\r\n") {
		size_t length = strcspn(*word, "#");

		is_in_code ^= text_after(*word, "```") != NULL;
		while (length > 1 && strchr(".,;:)", (*word)[length - 1]))
			length--;
		if (**word == '@' && !is_in_code && trail->seen.count < MAX_WORDS)
			follow_name(trail, from, arena_copy(arena, *word + 1, length - 1), hops);
	}
}

void gather_includes(struct job *job, const struct import_bans *bans)
{
	struct trail trail = { .job = job, .bans = bans };

	ARRAY_EACH(item, &job->items) {
		trail.start = (*item)->path;
		if ((*item)->is_named)
			follow(&trail, *item, 1);
	}
}
