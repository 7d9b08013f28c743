/*
 * Passes a box's file locks on to the real file.
 *
 * A shared mapping in the box cannot be coherent with one outside, and SQLite would corrupt a
 * database that two such mappings had open at once. So while the box has a record lock anywhere in
 * a file, the view locks all of the real file. The box's processes contend with each other for
 * their ranges on an empty file in memory, where each owner has an open file description.
 */
#include <sys/file.h>
#include <sys/mman.h>

#include "files/view/events.h"
#include "files/view/ops.h"

enum { RETRY_MS = 10 };

struct owner {
	LIST_ENTRY(owner) link;
	uint64_t id;
	const struct handle *handle; /* the handle of the owner's latest lock */
	pid_t pid;
	int fd;
};

struct locked {
	LIST_ENTRY(locked) link;
	const struct node *node;
	int real_fd, ranges_fd;
	LIST_HEAD(, owner) owners;
};

static struct locked *find(struct server *server, const struct node *node)
{
	struct locked *locked;

	LIST_FOREACH(locked, &server->locked_files, link)
		if (locked->node == node)
			return locked;
	return NULL;
}

bool locks_are_on(struct server *server, const struct node *node)
{
	return find(server, node);
}

static int open_again(int fd, int access)
{
	return open(FD_PATH(fd), access | O_CLOEXEC | O_NONBLOCK);
}

/* A file that the box may only read gets a read lock, so that other readers can go on. */
static int open_real(struct server *server, struct handle *handle, struct flock *whole)
{
	int fd = handle_fd(server, handle);
	bool may_write = fd >= 0 && handle_check(server, handle, true) == 0;
	int real_fd = may_write ? open_again(fd, O_RDWR) : -1;

	*whole = (struct flock){ .l_type = F_WRLCK };
	if (real_fd >= 0 || fd < 0)
		return real_fd;
	if (handle->access == O_RDONLY)
		whole->l_type = F_RDLCK;
	return open_again(fd, handle->access);
}

static struct locked *lock_real(struct server *server, struct handle *handle)
{
	struct flock whole;
	AUTO_CLOSE int real_fd = handles_make_room(server) < 0 ? -1 :
								 open_real(server, handle, &whole);
	AUTO_CLOSE int ranges_fd = real_fd < 0 ? -1 : memfd_create("ranges", MFD_CLOEXEC);

	if (ranges_fd < 0 || fcntl(real_fd, F_OFD_SETLK, &whole) < 0)
		return NULL;

	struct locked *locked = must_alloc(sizeof(*locked));

	*locked = (struct locked){ .node = handle->node,
				   .real_fd = take_fd(&real_fd),
				   .ranges_fd = take_fd(&ranges_fd) };
	LIST_INSERT_HEAD(&server->locked_files, locked, link);
	server->lent_fds += 2;
	/* The lock's last holder may have used a mapping, of which inotify says nothing. */
	handle->node->is_dirty = true;
	notify_node(server, handle->node);
	return locked;
}

static void drop_owner(struct server *server, struct owner *owner)
{
	LIST_REMOVE(owner, link);
	close_fd(&owner->fd);
	free(owner);
	server->lent_fds--;
}

static void unlock_real_if_unused(struct server *server, struct locked *locked)
{
	struct flock any = { .l_type = F_WRLCK };

	loop_wake(server, 0);
	if (fcntl(locked->ranges_fd, F_OFD_GETLK, &any) < 0 || any.l_type != F_UNLCK)
		return;
	for (struct owner *owner = LIST_FIRST(&locked->owners), *next; owner; owner = next) {
		next = LIST_NEXT(owner, link);
		drop_owner(server, owner);
	}
	LIST_REMOVE(locked, link);
	close_fd(&locked->real_fd);
	close_fd(&locked->ranges_fd);
	free(locked);
	server->lent_fds -= 2;
}

void locks_end(struct server *server, const struct node *node, const struct handle *handle,
	       uint64_t id)
{
	struct locked *locked = find(server, node);

	if (!locked)
		return;
	for (struct owner *owner = LIST_FIRST(&locked->owners), *next; owner; owner = next) {
		next = LIST_NEXT(owner, link);
		if (handle ? owner->handle == handle : owner->id == id)
			drop_owner(server, owner);
	}
	unlock_real_if_unused(server, locked);
}

static struct owner *find_owner(const struct locked *locked, uint64_t id)
{
	struct owner *owner = LIST_FIRST(&locked->owners);

	while (owner && owner->id != id)
		owner = LIST_NEXT(owner, link);
	return owner;
}

static int lock_range(struct server *server, struct locked *locked, struct fuse_file_info *info,
		      struct flock range)
{
	struct owner *owner = find_owner(locked, info->lock_owner);

	if (!owner) {
		int fd = handles_make_room(server) < 0 ? -1 : open_again(locked->ranges_fd, O_RDWR);

		if (fd < 0)
			return refuse(ENOLCK);
		owner = must_alloc(sizeof(*owner));
		*owner = (struct owner){ .id = info->lock_owner, .fd = fd };
		LIST_INSERT_HEAD(&locked->owners, owner, link);
		server->lent_fds++;
	}
	if (range.l_type != F_UNLCK) {
		owner->handle = handle_of(info);
		owner->pid = range.l_pid;
	}
	range.l_pid = 0;
	return fcntl(owner->fd, F_OFD_SETLK, &range);
}

void op_setlk(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *info, struct flock *lock,
	      int waits)
{
	struct server *server = server_of(request);
	struct node *node = node_of(server, id);
	struct locked *locked = find(server, node);
	bool unlocks = lock->l_type == F_UNLCK;
	AUTO_FREE char *path = NULL;

	if (unlocks && (!locked || !find_owner(locked, info->lock_owner))) {
		reply_result(request, 0);
		return;
	}
	if (!locked)
		locked = lock_real(server, handle_of(info));

	int result = locked ? lock_range(server, locked, info, *lock) : -1;
	int cause = errno;

	if (!locked && cause == EAGAIN && !waits && (path = node_new_path(node, NULL)))
		news_tell(server, NEWS_LOCKED, path, "");
	if (locked && (unlocks || cause == ENOLCK || result == 0))
		unlock_real_if_unused(server, locked);
	if (result < 0 && cause == EAGAIN && waits)
		loop_defer(request, RETRY_MS, 0);
	else
		reply_result(request, result < 0 ? refuse(cause) : 0);
}

static int test_range(const struct locked *locked, uint64_t id, struct flock *lock)
{
	const struct owner *asker = find_owner(locked, id);
	const struct owner *other;

	if (fcntl(asker ? asker->fd : locked->ranges_fd, F_OFD_GETLK, lock) < 0)
		return -1;
	lock->l_pid = 0;
	LIST_FOREACH(other, &locked->owners, link)
		if (other != asker && other->pid)
			lock->l_pid = other->pid;
	return 0;
}

static int test_real(struct server *server, struct handle *handle, struct flock *lock)
{
	int fd = handle_fd(server, handle);

	*lock = (struct flock){ .l_type = F_WRLCK };
	if (fd < 0 || fcntl(fd, F_OFD_GETLK, lock) < 0)
		return -1;
	if (lock->l_type != F_UNLCK)
		*lock = (struct flock){ .l_type = F_WRLCK };
	return 0;
}

void op_getlk(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *info, struct flock *lock)
{
	struct server *server = server_of(request);
	const struct locked *locked = find(server, node_of(server, id));

	lock->l_pid = 0;
	if ((locked ? test_range(locked, info->lock_owner, lock) :
		      test_real(server, handle_of(info), lock)) < 0)
		reply_result(request, -1);
	else
		check_reply(fuse_reply_lock(request, lock));
}

void op_flock(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *info, int operation)
{
	struct server *server = server_of(request);
	struct handle *handle = handle_of(info);
	int fd = handle_fd(server, handle);
	int result = fd < 0 ? -1 : flock(fd, operation | LOCK_NB);

	(void)id;
	handle->has_flock = true;
	if (result < 0 && errno == EAGAIN && !(operation & LOCK_NB)) {
		loop_defer(request, RETRY_MS, 0);
		return;
	}
	reply_result(request, result);
	if (result == 0)
		loop_wake(server, 0);
}
