/* The table of nodes: the names that the kernel has looked up, by folder and name, and by inode. */
#include "files/view/node.h"

#include "base/text.h"
#include "files/view/events.h"

/* Beyond this many, files that are not open are forgotten, to be looked up again if need be. */
enum { MAX_NODES = 250000, TRIMMED_AT_ONCE = 256 };

struct nodes {
	struct node **by_name, **by_inode;
	size_t count, size;
	size_t next_trimmed;
};

struct node *node_of(struct server *server, fuse_ino_t id)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	return id == FUSE_ROOT_ID ? &server->top : (struct node *)(uintptr_t)id;
}

fuse_ino_t node_id(const struct server *server, const struct node *node)
{
	return node == &server->top ? FUSE_ROOT_ID : (uintptr_t)node;
}

static uint64_t mix(uint64_t hash, uint64_t value)
{
	hash = (hash ^ value) * 0x9e3779b97f4a7c15;
	return hash ^ hash >> 29;
}

/* The parent's address is the seed, so a box cannot choose names that collide. */
static struct node **name_chain(const struct nodes *nodes, const struct node *parent,
				const char *name)
{
	uint64_t hash = (uintptr_t)parent;

	for (; *name; name++)
		hash = mix(hash, (unsigned char)*name);
	return &nodes->by_name[hash & (nodes->size - 1)];
}

static struct node **inode_chain(const struct nodes *nodes, uint64_t inode)
{
	return &nodes->by_inode[mix(0, inode) & (nodes->size - 1)];
}

static void link_node(struct nodes *nodes, struct node *node)
{
	struct node **by_name = name_chain(nodes, node->parent, node->name);
	struct node **by_inode = inode_chain(nodes, node->inode);

	node->next_by_name = *by_name;
	node->next_by_inode = *by_inode;
	*by_name = *by_inode = node;
	node->is_detached = false;
	nodes->count++;
}

static void unlink_node(struct nodes *nodes, struct node *node)
{
	if (node->is_detached)
		return;

	struct node **by_name = name_chain(nodes, node->parent, node->name);
	struct node **by_inode = inode_chain(nodes, node->inode);

	/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): a freed node has left its chains */
	while (*by_name != node)
		by_name = &(*by_name)->next_by_name;
	while (*by_inode != node)
		by_inode = &(*by_inode)->next_by_inode;
	*by_name = node->next_by_name;
	*by_inode = node->next_by_inode;
	node->is_detached = true;
	nodes->count--;
}

static void grow(struct nodes *nodes)
{
	const struct nodes old = *nodes;

	nodes->size = old.size ? 4 * old.size : 512;
	nodes->count = 0;
	nodes->by_name = must_have(calloc(nodes->size, sizeof(struct node *)));
	nodes->by_inode = must_have(calloc(nodes->size, sizeof(struct node *)));
	for (size_t i = 0; i < old.size; i++)
		for (struct node *node = old.by_name[i], *next; node; node = next) {
			next = node->next_by_name;
			link_node(nodes, node);
		}
	free(old.by_name);
	free(old.by_inode);
}

static struct nodes *nodes_of(struct server *server)
{
	struct nodes *nodes = PART_OF(server, nodes);

	if (!nodes->size)
		grow(nodes);
	return nodes;
}

struct node *node_find(struct server *server, const struct node *parent, const char *name)
{
	struct node *node = *name_chain(nodes_of(server), parent, name);

	while (node && (node->parent != parent || !text_equal(node->name, name)))
		node = node->next_by_name;
	return node;
}

struct node *node_add(struct server *server, struct node *parent, const char *name,
		      const struct stat *status)
{
	struct nodes *nodes = nodes_of(server);
	struct node *node = must_have(malloc(sizeof(*node)));

	*node = (struct node){ .parent = parent,
			       .name = must_have(strdup(name)),
			       .inode = status->st_ino,
			       .type = (uint16_t)(status->st_mode & S_IFMT) };
	if (S_ISDIR(node->type))
		node->folder = folder_new(server, node);
	parent->refs++;
	if (nodes->count >= 2 * nodes->size)
		grow(nodes);
	link_node(nodes, node);
	return node;
}

void node_set_inode(struct server *server, struct node *node, uint64_t inode)
{
	bool was_detached = node->is_detached;

	unlink_node(server->nodes, node);
	node->inode = inode;
	node->pages_stamp = node->pages_stamp != 0;
	node->known_links = 0;
	node->is_checked = false;
	if (!was_detached)
		link_node(server->nodes, node);
}

struct node *node_next_alias(struct server *server, uint64_t inode, const struct node *after)
{
	struct node *node = after ? after->next_by_inode : *inode_chain(nodes_of(server), inode);

	while (node && node->inode != inode)
		node = node->next_by_inode;
	return node;
}

void node_detach(struct server *server, struct node *node)
{
	unlink_node(server->nodes, node);
	if (!S_ISDIR(node->type))
		return;
	folder_reset(server, node->folder);
	/* Only the nodes below a folder depend on where it was. */
	if (node->refs)
		folders_invalidate(server);
}

void node_drop(struct server *server, struct node *node)
{
	node->refs++;
	node_detach(server, node);
	node_unref(server, node);
}

void node_move(struct server *server, struct node *node, struct node *parent, const char *name)
{
	struct node *old_parent = node->parent;
	char *old_name = node->name;

	unlink_node(server->nodes, node);
	node->parent = parent;
	node->name = must_have(strdup(name));
	parent->refs++;
	link_node(server->nodes, node);
	free(old_name);
	if (S_ISDIR(node->type))
		folders_invalidate(server);
	else
		for (struct handle *handle = node->handles; handle; handle = handle->next)
			handle->may_write = false;
	node_unref(server, old_parent);
}

void node_free_if_unused(struct server *server, struct node *node)
{
	while (node != &server->top && !node->lookups && !node->refs) {
		struct node *parent = node->parent;

		unlink_node(server->nodes, node);
		if (S_ISDIR(node->type)) {
			folder_reset(server, node->folder);
			free(node->folder);
		}
		free(node->name);
		free(node);
		parent->refs--;
		node = parent;
	}
}

void node_unref(struct server *server, struct node *node)
{
	node->refs--;
	node_free_if_unused(server, node);
}

void nodes_each(struct server *server, void (*visit)(struct server *, struct node *, void *),
		void *context)
{
	AUTO_FREE struct node **all =
		must_have(calloc(nodes_of(server)->count + 1, sizeof(struct node *)));
	size_t count = 0;

	for (size_t i = 0; i < server->nodes->size; i++)
		for (struct node *node = server->nodes->by_name[i]; node; node = node->next_by_name)
			(all[count++] = node)->refs++;
	for (size_t i = 0; i < count; i++)
		if (all[i]->parent != &server->top)
			visit(server, all[i], context);
	for (size_t i = 0; i < count; i++)
		node_unref(server, all[i]);
}

/*
 * A mount falls off a name that the kernel forgets, and only a name with an anchor can bear one. A
 * process in a forgotten folder loses its path for a while, so folders are forgotten last.
 */
static bool may_be_forgotten(const struct node *node, bool even_folders)
{
	if (node->refs || node_is_root(node) || (S_ISDIR(node->type) && !even_folders))
		return false;

	const struct anchor *anchor = node->parent->folder->spot.anchor;

	for (anchor = anchor ? anchor->first_child : NULL; anchor; anchor = anchor->next)
		if (text_equal(anchor->name, node->name))
			return false;
	return true;
}

void nodes_trim(struct server *server)
{
	struct nodes *nodes = nodes_of(server);

	if (nodes->count <= MAX_NODES || notify_is_busy(server))
		return;
	for (size_t i = 0; i < TRIMMED_AT_ONCE + nodes->count - MAX_NODES && i < nodes->size / 16;
	     i++)
		for (struct node *node = nodes->by_name[nodes->next_trimmed++ % nodes->size]; node;
		     node = node->next_by_name)
			if (may_be_forgotten(node, nodes->count > MAX_NODES + MAX_NODES / 4))
				notify_name(server, node->parent, node->name);
}

/* Paths are written from their end. Returns where the text now starts, or NULL. */
static char *prepend(const char *out, char *start, const char *text, bool with_slash)
{
	size_t length = strlen(text);

	if (!start || (size_t)(start - out) < length + with_slash)
		return NULL;
	start -= length;
	(void)mempcpy(start, text, length);
	if (with_slash)
		*--start = '/';
	return start;
}

static int write_path(const struct node *node, const char *name, bool on_host, char out[PATH_MAX])
{
	char *start = out + PATH_MAX - 1;

	*start = '\0';
	if (name)
		start = prepend(out, start, name, true);
	for (; start && !node_is_root(node); node = node->parent)
		start = prepend(out, start, node->name, true);
	if (!start ||
	    !(start = prepend(out, start, on_host ? node->folder->root_path : node->name, false)))
		return refuse(ENAMETOOLONG);
	memmove(out, start, (size_t)(out + PATH_MAX - start));
	return 0;
}

int node_path(const struct node *node, const char *name, char out[PATH_MAX])
{
	return write_path(node, name, true, out);
}

char *node_new_path(const struct node *node, const char *name)
{
	char path[PATH_MAX];

	return node_path(node, name, path) < 0 ? NULL : must_have(strdup(path));
}

int node_served_path(const struct node *node, char out[PATH_MAX])
{
	return write_path(node, NULL, false, out);
}
