/* Lasting homes. Only homes/NAME/home is the box's; the files beside it are agentbox's. */
#include "store/homes.h"

#include <inttypes.h>
#include <limits.h>
#include <sys/file.h>

#include "base/io.h"
#include "base/text.h"
#include "base/tree.h"

/* An empty file, which a home of 0.1.0 lacks. */
#define EVERY_LOGIN "logins"

const char *home_path(struct arena *arena, const char *store_path, const char *name)
{
	return arena_printf(arena, "%s/homes/%s/home", store_path, name);
}

/* Records the home's project in full: a box could name a folder to get another project's hash. */
static int claim_for_project(struct arena *arena, int fd, const char *name, const char *project,
			     struct error *err)
{
	struct bytes owner;

	if (io_read_file(arena, fd, "project", PATH_MAX, &owner) == 0) {
		if (text_equal(owner.data, project))
			return 0;
		return fail(err,
			    "the home %s belongs to %s; rename this folder, or use --home NAME",
			    name, owner.data);
	}
	if (errno != ENOENT || io_replace_file(fd, "project", project, 0600) < 0)
		return fail_errno(err, "record the project of the home %s", name);
	return 0;
}

static int make_home(int fd)
{
	if (mkdirat(fd, "home", 0700) < 0)
		return errno == EEXIST ? 0 : -1;
	return io_replace_file(fd, EVERY_LOGIN, "", 0600);
}

static bool lacks(const struct home *home, const char *name)
{
	return faccessat(home->fd, name, F_OK, 0) < 0 && errno == ENOENT;
}

bool home_predates_login(struct arena *arena, const struct home *home, const char *login)
{
	return lacks(home, EVERY_LOGIN) && lacks(home, arena_printf(arena, "login-%s", login));
}

int home_note_login(struct arena *arena, const struct home *home, const char *login,
		    struct error *err)
{
	if (io_replace_file(home->fd, arena_printf(arena, "login-%s", login), "", 0600) < 0)
		return fail_errno(err, "record that the box's home has had the login %s", login);
	return 0;
}

int home_open(struct arena *arena, const struct store *store, const char *name, const char *project,
	      struct home *out, struct error *err)
{
	AUTO_CLOSE int homes_fd = io_open_or_make_dir(store->fd, "homes");
	AUTO_CLOSE int fd = homes_fd < 0 ? -1 : io_open_or_make_dir(homes_fd, name);
	struct bytes notes = { .data = "" };

	/* The last box may have taken its own rights to the folder away. */
	if (fd < 0 || flock(fd, LOCK_SH) < 0 || make_home(fd) < 0 ||
	    fchmodat(fd, "home", 0700, 0) < 0)
		return fail_errno(err, "open the home %s/homes/%s", store->path, name);
	if (project && claim_for_project(arena, fd, name, project, err) < 0)
		return -1;
	if (io_read_file(arena, fd, "files.json", 16 << 20, &notes) < 0 && errno != ENOENT)
		return fail_errno(err, "read %s/homes/%s/files.json", store->path, name);

	AUTO_JSON struct json_object *files = json_tokener_parse(notes.data);

	out->files = json_object_is_type(files, json_type_object) ? json_object_get(files) :
								    json_new_object();
	out->fd = take_fd(&fd);
	return 0;
}

void home_close(struct home *home)
{
	close_fd(&home->fd);
	json_object_put(home->files);
	home->files = NULL;
}

bool home_note_file(struct home *home, const char *path, const char *text)
{
	const char *noted = json_get_text(home->files, path);
	char hash[17];

	text_format(hash, sizeof(hash), "%016" PRIx64, text_hash(text));
	if (noted && text_equal(noted, hash))
		return true;
	json_set_text(home->files, path, hash);
	return false;
}

int home_save_notes(struct arena *arena, const struct home *home, struct error *err)
{
	const char *text = json_render(arena, home->files, JSON_INDENTED);

	if (io_replace_file(home->fd, "files.json", text, 0600) < 0)
		return fail_errno(err, "record which files were put in the box's home");
	return 0;
}

const char *home_project(struct arena *arena, const struct store *store, const char *name)
{
	struct bytes project;

	return io_read_file(arena, store->fd, arena_printf(arena, "homes/%s/project", name),
			    PATH_MAX, &project) < 0 ?
		       NULL :
		       project.data;
}

struct home_summary home_summarise(struct arena *arena, const struct store *store, const char *name)
{
	const char *folder = arena_printf(arena, "homes/%s", name);
	AUTO_CLOSE int fd = io_open_folder(store->fd, folder);
	struct store_size size = store_measure(fd, "home");

	return (struct home_summary){ home_project(arena, store, name), size.bytes,
				      size.is_partial };
}

int home_remove(struct arena *arena, const struct store *store, const char *name, struct error *err)
{
	struct strings names = { 0 };
	bool known = false;

	if (store_list(arena, store, "homes", &names, err) < 0)
		return -1;
	ARRAY_EACH(listed, &names)
		known |= text_equal(*listed, name);
	if (!known)
		return 1;

	AUTO_CLOSE int homes_fd = io_open_folder(store->fd, "homes");
	AUTO_CLOSE int fd = io_open_exact(homes_fd, name, O_RDONLY | O_DIRECTORY);

	if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0 && tree_remove(homes_fd, name) == 0)
		return 0;
	if (errno == EWOULDBLOCK)
		return fail(err, "the home %s is in use; end its box first", name);
	return fail_errno(err, "remove the home %s", name);
}
