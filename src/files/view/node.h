/* The names that the kernel knows of, and the folders among them. */
#pragma once

#include "files/view/server.h"

struct node *node_of(struct server *server, fuse_ino_t id);
fuse_ino_t node_id(const struct server *server, const struct node *node);

static inline bool node_is_root(const struct node *node)
{
	return S_ISDIR(node->type) && node->folder->root_path;
}

static inline const struct node *node_root(const struct node *node)
{
	while (!node_is_root(node))
		node = node->parent;
	return node;
}

/* Returns NULL if the folder has no node by that name. */
struct node *node_find(struct server *server, const struct node *parent, const char *name);

/* The new node lasts until node_free_if_unused() finds no reference to it. */
struct node *node_add(struct server *server, struct node *parent, const char *name,
		      const struct stat *status);

void node_set_inode(struct server *server, struct node *node, uint64_t inode);

/* The nodes of one inode, in turn. Start with NULL. */
struct node *node_next_alias(struct server *server, uint64_t inode, const struct node *after);

/* Takes a node out of its folder. The node keeps its last name, for requests under way. */
void node_detach(struct server *server, struct node *node);

/* Detaches a node, and frees it if nothing refers to it. */
void node_drop(struct server *server, struct node *node);

/* Renames a node. No other node may have the new name. */
void node_move(struct server *server, struct node *node, struct node *parent, const char *name);

/* Frees a node, and then the folders above it, unless the kernel or the view refers to them. */
void node_free_if_unused(struct server *server, struct node *node);

/* Drops one of the view's references, and frees the node if that was the last. */
void node_unref(struct server *server, struct node *node);

/* Visits every attached node but the grants' roots. The visitor may detach a node, not free it. */
void nodes_each(struct server *server, void (*visit)(struct server *, struct node *, void *),
		void *context);

/* Asks the kernel to forget some files, if it knows of too many. */
void nodes_trim(struct server *server);

/* The host's path of `name` in a folder; or, for NULL, of the node itself. */
int node_path(const struct node *node, const char *name, char out[PATH_MAX]);

/* The same as a text for free(); or NULL, with errno. */
char *node_new_path(const struct node *node, const char *name);

/* A node's path relative to the root of the FUSE filesystem. */
int node_served_path(const struct node *node, char out[PATH_MAX]);

/* folder.c: the extra state of a directory's node. */
struct folder *folder_new(const struct server *server, struct node *node);

/* Forgets what is known of a folder, since its name may lead to another directory now. */
void folder_reset(struct server *server, struct folder *folder);

/* Brings a folder's spot up to date. */
int folder_refresh(struct server *server, struct node *node);

/* Returns a descriptor, borrowed until the request ends. ENOENT if the folder is not real. */
int folder_fd(struct server *server, struct node *node);

/* Voids every folder's spot and descriptor: a folder has moved, or the rules have changed. */
void folders_invalidate(struct server *server);

/* Between requests: closes the descriptors that are out of date, or too many. */
void folders_tidy(struct server *server);

/* The folder at a host path, even one that the box has removed, or NULL. Needs node_unref(). */
struct node *folder_at(struct server *server, const char *path);
