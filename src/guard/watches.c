/* inotify watches, and the path that each stands for. */
#include "guard/watches.h"

#include "base/cleanup.h"
#include "base/message.h"

#include <fcntl.h>
#include <string.h>
#include <sys/inotify.h>

static int remember(struct watches *watches, size_t watch, const char *path)
{
	if (watch >= watches->capacity) {
		size_t capacity = 2 * watch + 16;

		watches->paths = must_have(reallocarray(watches->paths, capacity, sizeof(char *)));
		while (watches->capacity < capacity)
			watches->paths[watches->capacity++] = NULL;
	}
	free(watches->paths[watch]);
	watches->paths[watch] = must_have(strdup(path));
	return 0;
}

/* EMFILE stands for either of two limits. */
int watches_open_instance(struct error *err)
{
	int fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	AUTO_CLOSE int spare_fd = fd < 0 && errno == EMFILE ? open("/", O_PATH | O_CLOEXEC) : -1;

	if (spare_fd >= 0)
		return fail(err, "cannot watch files, since your inotify instances are used up; "
				 "end some boxes, or raise fs.inotify.max_user_instances");
	return fd < 0 ? fail_errno(err, "watch files") : fd;
}

static int add(struct watches *watches, const char *handle, uint32_t events, const char *path,
	       struct error *err)
{
	if (watches->fd < 0 && (watches->fd = watches_open_instance(err)) < 0)
		return -1;

	int watch = inotify_add_watch(watches->fd, handle, events);
	if (watch >= 0)
		return remember(watches, (size_t)watch, path);
	if (errno == ENOSPC)
		return fail(
			err,
			"cannot watch %s, since inotify has run out of watches; raise "
			"fs.inotify.max_user_watches, or put large folders into filesystem.skip",
			path);
	if (errno == ENOENT || errno == ENOTDIR || errno == ELOOP || errno == EACCES)
		return 0;
	return fail_errno(err, "watch %s", path);
}

/* inotify takes no descriptor. "." is as exact as /proc/self/fd, and far quicker to look up. */
int watches_add_folder(struct watches *watches, int fd, const char *path, struct error *err)
{
	if (watches->home_fd < 0 && (watches->home_fd = open(".", O_PATH | O_CLOEXEC)) < 0)
		return fail_errno(err, "open the working directory");
	if (fchdir(fd) < 0)
		return errno == EACCES ? 0 : fail_errno(err, "watch %s", path);

	int result = add(watches, ".", IN_CREATE | IN_DELETE | IN_MOVE | IN_ONLYDIR, path, err);

	return fchdir(watches->home_fd) < 0 ? fail_errno(err, "return to the working directory") :
					      result;
}

/* A folder may have taken its place, whose own events must not be lost. */
int watches_add_file(struct watches *watches, const char *path, struct error *err)
{
	return add(watches, path,
		   IN_MODIFY | IN_CLOSE_WRITE | IN_ATTRIB | IN_DONT_FOLLOW | IN_MASK_ADD, path,
		   err);
}

const char *watches_path(const struct watches *watches, int watch)
{
	return watch >= 0 && (size_t)watch < watches->capacity ? watches->paths[watch] : NULL;
}

void watches_forget(struct watches *watches, int watch)
{
	if (!watches_path(watches, watch))
		return;
	free(watches->paths[watch]);
	watches->paths[watch] = NULL;
}

/*
 * The last close of an inotify descriptor waits for a grace period in the kernel, which takes as
 * long as the rest of a launch. So it is left in a socket that only its own queue refers to, and
 * the kernel's collector closes it. If any step fails, we do the waiting after all.
 */
static void close_in_background(int *fd)
{
	int ends[2];

	if (*fd < 0 || message_pair(ends) < 0) {
		close_fd(fd);
		return;
	}
	(void)message_send(ends[0], 0, NULL, 0, *fd);
	(void)message_send(ends[0], 0, NULL, 0, ends[1]);
	close_fd(fd);
	close_fd(&ends[1]);
	close_fd(&ends[0]);
}

void watches_close(struct watches *watches)
{
	while (watches->capacity)
		free(watches->paths[--watches->capacity]);
	free(watches->paths);
	close_in_background(&watches->fd);
	close_fd(&watches->home_fd);
	*watches = WATCHES_NONE;
}
