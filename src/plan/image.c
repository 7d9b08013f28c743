/*
 * `root`: an unpacked image in place of the host's system. Each file and folder at its top is
 * mounted read-only, and each link is made again, so that it resolves in the box. A folder that
 * lacks a mount point for the box is split into its entries the same way, so the image is never
 * changed.
 */
#include <fcntl.h>

#include "base/io.h"
#include "base/path.h"
#include "base/text.h"
#include "plan/access.h"
#include "plan/steps.h"

struct imager {
	struct arena *arena;
	struct plan *plan;
	const struct plan *before; /* for its mounts and links, as they were without the image */
	const char *image;
	struct error *err;
};

static const char *in_image(const struct imager *imager, const char *inside)
{
	return path_join(imager->arena, imager->image, inside + 1);
}

static bool is_taken(const struct imager *imager, const char *inside)
{
	const struct plan_mount *there = plan_mount_at(imager->before, inside);

	ARRAY_EACH(link, &imager->before->links)
		if (text_equal(link->location, inside))
			return true;
	return there || plan_is_reserved(inside);
}

/* A mount below `inside` for which the image has no fitting mount point, or NULL. */
static const struct plan_mount *misfit_below(const struct imager *imager, const char *inside)
{
	ARRAY_EACH(mount, &imager->before->mounts) {
		if (!path_within(mount->target, inside) ||
		    plan_mount_around(imager->before, mount->target))
			continue;

		struct resolution *point = resolve_path(imager->arena,
							in_image(imager, mount->target));

		if (point->error || point->links.count ||
		    S_ISDIR(point->mode) != S_ISDIR(mount->mode))
			return mount;
	}
	return NULL;
}

static bool needs_splitting(const struct imager *imager, const char *inside)
{
	ARRAY_EACH(link, &imager->before->links)
		if (path_within(link->location, inside) &&
		    !plan_mount_at(imager->before, link->location))
			return true;
	return misfit_below(imager, inside) != NULL;
}

static int add_folder(const struct imager *imager, const char *inside);

static int add_entry(const struct imager *imager, const char *inside)
{
	const char *source = in_image(imager, inside);
	char text[PATH_MAX] = "";
	struct stat status;

	if (lstat(source, &status) < 0 ||
	    (S_ISLNK(status.st_mode) && readlink(source, text, sizeof(text) - 1) < 0))
		return fail_errno(imager->err, "read %s", source);
	if (S_ISDIR(status.st_mode) && needs_splitting(imager, inside))
		return add_folder(imager, inside);
	if (misfit_below(imager, inside))
		return fail(imager->err,
			    "%s is not a folder in the image, so nothing can appear at %s; give "
			    "that another \"target\" or \"workdir\"",
			    inside, misfit_below(imager, inside)->target);
	if (S_ISLNK(status.st_mode))
		*ARRAY_ADD(imager->arena, &imager->plan->links) =
			(struct symlink){ inside, arena_text(imager->arena, text) };
	else if (S_ISDIR(status.st_mode) || S_ISREG(status.st_mode)) {
		struct plan_mount *made = plan_new_mount(imager->arena, MOUNT_GRANT, inside,
							 status.st_mode, "the image");

		made->source = source;
		made->is_image = true;
		plan_put_mount(imager->arena, imager->plan, made);
	}
	return 0;
}

/* A folder that only the image's root can list, such as its /root, counts as empty. */
static int add_folder(const struct imager *imager, const char *inside)
{
	struct strings names = { 0 };

	if (io_list_dir(imager->arena, AT_FDCWD, in_image(imager, inside), &names) < 0 &&
	    errno != EACCES)
		return fail_errno(imager->err, "list %s", in_image(imager, inside));
	ARRAY_EACH(name, &names) {
		const char *path = path_join(imager->arena, inside, *name);

		if (!is_taken(imager, path) && add_entry(imager, path) < 0)
			return -1;
	}
	return 0;
}

static int check_image(struct arena *arena, const struct plan *plan, const struct resolution *found,
		       struct error *err)
{
	const struct symlink *planted = plan_planted_link(plan, &found->links);

	if (found->error)
		return fail(err, "cannot use %s as the root: %s", found->real,
			    strerror(found->error));
	if (planted)
		return fail(err,
			    "a box could have made the link %s; name the image by its own path",
			    planted->location);
	if (path_within(plan->home, found->real) || path_within(plan->caller->project, found->real))
		return fail(err, "%s holds your home or the project, and is no image", found->real);
	if (!io_mode_of(path_join(arena, found->real, "bin")) &&
	    !io_mode_of(path_join(arena, found->real, "usr/bin")))
		return fail(err,
			    "%s is not a root filesystem, since it has no bin or usr/bin; name the "
			    "folder into which debootstrap or `docker export` was unpacked",
			    found->real);
	return 0;
}

int plan_add_image(struct arena *arena, struct plan *plan, struct error *err)
{
	const struct setting *root = &plan->policy->root;

	if (!root->text)
		return 0;

	struct resolution *found = resolve_path(arena, root->path);

	if (check_image(arena, plan, found, err) == 0) {
		plan_restrict(arena, plan, found->real, S_IFDIR, ACCESS_READ, "the image");
		if (add_folder(&(struct imager){ arena, plan, plan_copy(arena, plan), found->real,
						 err },
			       "/") == 0)
			return 0;
	}
	return fail_located(err, &root->origin);
}
