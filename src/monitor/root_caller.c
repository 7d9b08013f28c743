/* Root owns the system's files, so its box gets them through idmapped mounts, as a stranger. */
#include "monitor/root_caller.h"

#include <sys/stat.h>

#include "host/idmap.h"
#include "plan/access.h"

struct idmapped {
	const char *target;
	int tree_fd;
};

struct idmapped_trees {
	ARRAY_BODY(struct idmapped);
};

static void mask_private(struct arena *arena, struct plan *plan, const struct private_path *private)
{
	const struct plan_mount *over = plan_mount_at(plan, private->path);

	/* What the policy grants by name stays granted. */
	if (over && over->is_system) {
		struct plan_mount *made = plan_new_mount(arena, MOUNT_MASK, private->path,
							 private->is_dir ? S_IFDIR : S_IFREG,
							 "a file that only root may read");

		made->may_vanish = true;
		plan_put_mount(arena, plan, made);
	}
}

/* Masks are the fallback for a host that cannot map ids, not for one that is short of memory. */
static bool has_run_short(void)
{
	return error_is_shortage() || errno == EAGAIN || errno == ENOSPC;
}

static int idmap_system(struct arena *arena, struct plan *plan, struct idmapped_trees *trees,
			struct error *err)
{
	AUTO_CLOSE int namespace_fd = idmap_make_namespace();
	struct private_paths private_paths = { 0 };

	if (namespace_fd < 0 && has_run_short())
		return fail_errno(err, "make a user namespace");
	ARRAY_EACH(mount, &plan->mounts) {
		if (!mount->is_system)
			continue;

		int tree_fd = idmap_tree(namespace_fd, mount->source);

		if (tree_fd >= 0)
			*ARRAY_ADD(arena, trees) = (struct idmapped){ mount->target, tree_fd };
		else if (namespace_fd >= 0 && has_run_short())
			return fail_errno(err, "take root's rights away in %s", mount->source);
		else if (idmap_find_private(arena, mount->source, &private_paths, err) < 0)
			return -1;
	}
	ARRAY_EACH(private, &private_paths)
		mask_private(arena, plan, private);
	return 0;
}

static int *trees_by_index(struct arena *arena, const struct plan *plan,
			   const struct idmapped_trees *trees)
{
	int *fds = arena_alloc(arena, plan->mounts.count * sizeof(int));

	for (size_t i = 0; i < plan->mounts.count; i++)
		fds[i] = -1;
	ARRAY_EACH(tree, trees)
		fds[plan_mount_at(plan, tree->target) - plan->mounts.items] = tree->tree_fd;
	return fds;
}

int *root_caller_map_system(struct arena *arena, struct plan *plan, struct error *err)
{
	struct idmapped_trees trees = { 0 };

	if (!plan->caller->is_root || idmap_system(arena, plan, &trees, err) == 0)
		return trees_by_index(arena, plan, &trees);
	ARRAY_EACH(tree, &trees)
		close_fd(&tree->tree_fd);
	return NULL;
}
