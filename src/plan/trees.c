/* Finds the "trees": writable grants that get a snapshot, a copy or a layer, and no journal. */
#include <sys/stat.h>

#include "base/path.h"
#include "base/text.h"
#include "plan/access.h"
#include "plan/steps.h"

static bool is_writable(const struct plan_mount *mount)
{
	return mount->kind == MOUNT_GRANT && mount->access == ACCESS_WRITE;
}

static struct tree *tree_of(const struct plan *plan, const struct plan_mount *mount)
{
	ARRAY_EACH(tree, &plan->trees)
		if (is_writable(mount) && text_equal(tree->root, mount->source))
			return tree;
	return NULL;
}

/* A held grant must be the only way to write its files, or a change could bypass the layer. */
static int check_alone(struct arena *arena, const struct plan *plan, const struct plan_mount *mount,
		       struct error *err)
{
	if (mount->keeping == KEEP_APPEND && !S_ISDIR(mount->mode))
		return fail(err, "%s is a single file; `append` takes folders",
			    plan_mount_cause(arena, mount));
	ARRAY_EACH(other, &plan->mounts)
		if (other != mount && is_writable(other) && (mount->keeping || other->keeping) &&
		    plan_seen_through(arena, plan, other, mount->source))
			return fail(
				err,
				"%s and %s both let the box write %s, and changes can be held back "
				"through one only; remove the other",
				plan_mount_cause(arena, mount), plan_mount_cause(arena, other),
				mount->source);
	return 0;
}

static void exclude(struct arena *arena, struct plan *plan, const char *path, bool is_root)
{
	ARRAY_EACH(tree, &plan->trees)
		if (path_within(path, tree->root) && !text_equal(path, tree->root) &&
		    (is_root || plan_access(arena, plan, path)->access != ACCESS_WRITE))
			table_put(arena, &tree->excluded, path, tree);
}

static void exclude_what_is_covered(struct arena *arena, struct plan *plan)
{
	ARRAY_EACH(mount, &plan->mounts) {
		const struct plan_mount *around = plan_mount_around(plan, mount->target);

		if (is_writable(mount))
			exclude(arena, plan, mount->source, true);
		if (around && is_writable(around))
			exclude(arena, plan,
				path_moved(arena, mount->target, around->target, around->source),
				false);
	}
}

/*
 * What the view cannot serve has no journal. A single file is cheap to copy; the system's folders,
 * for root, are copied only if a policy of the user's asks for `undo`.
 */
static bool wants_snapshot(const struct plan *plan, const struct plan_mount *mount)
{
	const struct setting *undo = &plan->policy->undo;

	return undo->number && !mount->is_served &&
	       (S_ISREG(mount->mode) || (S_ISDIR(mount->mode) && !undo->origin.shipped));
}

int plan_add_trees(struct arena *arena, struct plan *plan, struct error *err)
{
	ARRAY_EACH(mount, &plan->mounts) {
		if (!is_writable(mount))
			continue;
		if (check_alone(arena, plan, mount, err) < 0)
			return -1;
		if ((mount->keeping || wants_snapshot(plan, mount)) && !mount->is_direct &&
		    !tree_of(plan, mount))
			*ARRAY_ADD(arena, &plan->trees) =
				(struct tree){ .root = mount->source, .keeping = mount->keeping };
	}
	if (plan->trees.count)
		exclude_what_is_covered(arena, plan);
	return 0;
}

/* What the box does to a skipped folder goes into a layer that nothing reads. */
static void add_overlays(struct arena *arena, struct plan *plan, const struct plan_mount *grant,
			 const struct tree *tree)
{
	ARRAY_EACH(path, &tree->uncopied) {
		struct plan_mount *made = plan_new_mount(
			arena, MOUNT_GRANT, path_moved(arena, *path, grant->source, grant->target),
			S_IFDIR, "a skipped folder under `review`");

		made->source = *path;
		made->access = ACCESS_WRITE;
		made->keeping = KEEP_APPEND;
		made->layer = arena_printf(arena, "%s/skipped-%td", tree->folder,
					   path - tree->uncopied.items);
		plan_put_mount(arena, plan, made);
	}
}

void plan_use_trees(struct arena *arena, struct plan *plan)
{
	/* Backwards, since what is added sorts later. */
	for (size_t i = plan->mounts.count; i-- > 0;) {
		struct plan_mount *mount = &plan->mounts.items[i];
		const struct tree *tree = mount->keeping ? tree_of(plan, mount) : NULL;

		if (!tree)
			continue;
		mount->layer = path_join(arena, tree->folder, TREE_LAYER);

		const struct plan_mount grant = *mount;

		add_overlays(arena, plan, &grant, tree);
	}
}

bool plan_keeps_journal(const struct plan *plan)
{
	ARRAY_EACH(mount, &plan->mounts)
		if (is_writable(mount) && mount->is_served && !mount->keeping)
			return plan->policy->undo.number;
	return false;
}

bool plan_records_changes(const struct plan *plan)
{
	bool is_any_recorded = false;
	bool is_any_not = false;

	ARRAY_EACH(mount, &plan->mounts) {
		if (!is_writable(mount) || !(S_ISREG(mount->mode) || S_ISDIR(mount->mode)))
			continue;
		if (!mount->keeping && !plan->policy->undo.number)
			return false;
		*(mount->is_served || tree_of(plan, mount) ? &is_any_recorded : &is_any_not) = true;
	}
	return is_any_recorded || !is_any_not;
}
