/* Takes held changes out of runs' lists and out of folders of own versions. */
#include "base/cleanup.h"
#include "base/path.h"
#include "base/text.h"
#include "base/tree.h"
#include "files/changes/holding.h"
#include "files/changes/stored.h"

static int mark_in_list(int run_fd, const struct held *dropped)
{
	AUTO_CLOSE int fd = io_open_exact(run_fd, RUN_HELD, O_WRONLY);
	AUTO_RECORDS struct records records;
	struct change change = { .path = records.path };
	int got = records_open(&records, run_fd, RUN_HELD);

	while (got >= 0 && (got = records_read(&records, &change.before, CHANGE_BODY_SIZE)) > 0) {
		if (!changes_find(change.marks & CHANGE_APART ? &dropped->apart :
								&dropped->ordinary,
				  change.path))
			continue;
		change.marks |= CHANGE_DROPPED;
		/* Only one byte differs, so that a SIGKILL cannot tear it. */
		if (pwrite(fd, &change.marks, sizeof(change.marks),
			   ftello(records.file) - (off_t)sizeof(change.marks)) < 0)
			return -1;
	}
	return got;
}

static int drop_from_list(struct arena *arena, int run_fd, const struct holding *holding,
			  struct error *err)
{
	struct held dropped = { 0 };
	struct held held;

	if (held_load(arena, run_fd, &held, err) < 0)
		return -1;
	ARRAY_EACH(one, holding)
		*ARRAY_ADD(arena, &dropped.ordinary) = one->change;
	held_set_apart(arena, &dropped);
	held.ordinary = changes_without(arena, &held.ordinary, &dropped.ordinary);
	held.apart = changes_without(arena, &held.apart, &dropped.apart);
	/* A full disk has no room for a shorter list, so the list is changed where it lies. */
	if (held_save(&held, run_fd, err) < 0 &&
	    (!io_is_disk_full() || mark_in_list(run_fd, &dropped) < 0))
		return -1;
	/* What stays here is freed with the run. */
	if (!held.ordinary.count && !held.apart.count)
		(void)tree_remove(run_fd, RUN_ASIDE);
	stored_sweep(run_fd);
	return 0;
}

static int compare_versions(const void *left, const void *right)
{
	return item_compare_paths(((const struct own_version *)left)->path,
				  ((const struct own_version *)right)->path);
}

/* A folder that only boxes have must stay for the own versions in it. */
static bool is_needed(const struct held_change *held, const char *next_staying)
{
	return S_ISDIR(held->change.after.mode) && path_within(next_staying, held->change.path) &&
	       faccessat(AT_FDCWD, held->change.path, F_OK, AT_SYMLINK_NOFOLLOW) < 0;
}

static int drop_own(struct arena *arena, int own_fd, const struct holding *holding)
{
	struct table dropped = { 0 };
	struct own_versions versions;
	const char *next_staying = "/";

	if (own_load_all(arena, own_fd, &versions) < 0)
		return -1;
	ARRAY_EACH(held, holding)
		table_put(arena, &dropped, held->own_id, held);
	ARRAY_SORT(&versions, compare_versions);
	for (size_t i = versions.count; i-- > 0;) {
		const struct own_version *version = &versions.items[i];
		const struct held_change *held = table_get(&dropped, version->id);

		if (!held || is_needed(held, next_staying))
			next_staying = version->path;
		else if (own_remove(own_fd, version->id) < 0)
			return -1;
	}
	return 0;
}

static int drop_from(const struct store *store, const struct holding *holding, struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	const struct held_change *first = holding->items;
	AUTO_CLOSE int fd = io_open_folder(store->fd, first->folder);

	if (fd < 0 || (first->own_id && drop_own(&arena, fd, holding) < 0))
		return fail_errno(err, "drop held changes from %s/%s", store->path, first->folder);
	return first->own_id ? 0 : drop_from_list(&arena, fd, holding, err);
}

int holding_drop(const struct store *store, const struct holding *holding, struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct table by_folder = { 0 };

	ARRAY_EACH(held, holding) {
		struct holding *part = table_entry(&arena, &by_folder, held->folder, sizeof(*part));

		ARRAY_APPEND(&arena, part, held);
	}
	TABLE_EACH(slot, &by_folder)
		if (drop_from(store, slot->value, err) < 0)
			return -1;
	return 0;
}
