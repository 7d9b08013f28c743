/* When git cannot write a file, it goes on, and leaves the new entry in its index without a time.
 */
#include "guard/checkouts.h"

#include "base/cleanup.h"
#include "base/path.h"
#include "base/text.h"

struct tracked {
	uint8_t hash[GIT_MAX_HASH_BYTES];
	const struct finding *pin;
	bool is_still_tracked;
};

struct comparison {
	struct arena *arena;
	struct checkouts *checkouts;
	struct strings *news;
};

static void record(const char *path, const struct git_index_entry *entry, void *pin, void *context)
{
	struct comparison *comparison = context;
	struct tracked *tracked = arena_alloc(comparison->arena, sizeof(*tracked));

	memcpy(tracked->hash, entry->hash, sizeof(tracked->hash));
	tracked->pin = pin;
	table_put(comparison->arena, &comparison->checkouts->tracked, path, tracked);
}

/* Returns whether every index could be read. */
static bool visit_tracked(const struct survey *survey, tracked_visitor *visit,
			  struct comparison *comparison)
{
	bool whole = true;

	ARRAY_EACH(repo, &survey->repos.list)
		if (comparison->checkouts->pins.count && repo->layout.git_dir)
			whole &= repo_find_tracked(repo, &comparison->checkouts->pins, visit,
						   comparison) == 0;
	return whole;
}

void checkouts_record(struct checkouts *checkouts, const struct survey *survey)
{
	struct guard *guard = survey->repos.guard;

	ARRAY_EACH(item, &survey->findings) {
		struct finding *finding = *item;

		if (finding->list == GUARD_PROTECT && table_get(&guard->pinned, finding->path) &&
		    !strstr(finding->path, "/.git/"))
			table_put(guard->arena, &checkouts->pins, finding->path, finding);
	}
	visit_tracked(survey, record, &(struct comparison){ guard->arena, checkouts, NULL });
}

static void compare(const char *path, const struct git_index_entry *entry, void *pin, void *context)
{
	struct comparison *comparison = context;
	struct tracked *before = table_get(&comparison->checkouts->tracked, path);

	if (before)
		before->is_still_tracked = true;
	if (!entry->mtime_seconds &&
	    (!before || memcmp(before->hash, entry->hash, sizeof(entry->hash)) != 0))
		strings_add(
			comparison->arena, comparison->news,
			arena_printf(comparison->arena,
				     "git has another version of %s checked out, but left the file "
				     "alone because of %s; to take that version, run `git restore` "
				     "on it",
				     path, ((const struct finding *)pin)->cause));
}

void checkouts_explain(struct checkouts *checkouts, const struct survey *survey,
		       struct strings *news)
{
	struct arena *arena = survey->repos.guard->arena;

	if (!visit_tracked(survey, compare, &(struct comparison){ arena, checkouts, news }))
		return;
	TABLE_EACH(slot, &checkouts->tracked) {
		const struct tracked *before = slot->value;

		if (!before->is_still_tracked && access(slot->name, F_OK) == 0)
			strings_add(
				arena, news,
				arena_printf(
					arena,
					"git no longer tracks %s, but left the file alone because "
					"of %s; delete it if you do not want it",
					slot->name, before->pin->cause));
	}
}
