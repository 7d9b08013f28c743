/* Puts the new files of `append` grants in place, one by one, so that none stops another. */
#include "changes/arrive.h"

#include "changes/apply.h"

static bool put_in_place(const struct changes *held, struct change *change, int packs_fd)
{
	AUTO_ARENA struct arena arena = { 0 };
	const struct changes one = { .items = change, .count = 1, .header = held->header };
	struct rehearsal rehearsal;
	struct error ignored;

	return apply_rehearse(&arena, &one, packs_fd, &rehearsal, &ignored) == 0 &&
	       !rehearsal.conflicts.count &&
	       apply_steps(&arena, &rehearsal.steps, packs_fd, &(struct strings){ 0 }, &ignored) ==
		       0;
}

int arrive_new_files(int run_fd, int packs_fd, struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct changes held;
	struct changes changed;
	struct changes arrived = { 0 };
	bool any = false;

	if (changes_load(&arena, run_fd, RUN_HELD, &held, err) < 0)
		return -1;
	ARRAY_EACH(change, &held) {
		if (!(change->marks & CHANGE_ARRIVING))
			continue;
		any = true;
		change->marks &= ~(uint64_t)CHANGE_ARRIVING;
		change_drop_set_id(change);
		if (put_in_place(&held, change, packs_fd))
			*ARRAY_ADD(&arena, &arrived) = *change;
	}
	if (!any)
		return 0;
	if (changes_load(&arena, run_fd, RUN_CHANGED, &changed, err) < 0)
		return -1;
	ARRAY_EACH(change, &arrived)
		*ARRAY_ADD(&arena, &changed) = *change;
	changes_sort(&changed);
	if (changes_save(&changed, run_fd, RUN_CHANGED, err) < 0)
		return -1;
	held = changes_without(&arena, &held, &arrived);
	return changes_save(&held, run_fd, RUN_HELD, err);
}
