/* The git work trees that a walk has met, and what their configs and indexes add to the guard. */
#pragma once

#include "git/config.h"
#include "git/index.h"
#include "git/layout.h"
#include "guard/walk.h"

struct repo {
	struct git_layout layout; /* only `top` until it has been read */
	bool is_stale;
	size_t hash_bytes;
};

struct repos {
	struct guard *guard;
	struct watches *watches; /* optional */
	struct {
		ARRAY_BODY(struct repo);
	} list;
	struct git_config global;
	bool has_global;
	bool is_under_way;	 /* the box has started */
	struct strings troubles; /* with files that could not be understood */
};

/* Notes a work tree, or that a visited entry may change what is known of one. */
void repos_add(struct repos *repos, const char *top);
void repos_notice(struct repos *repos, const struct walk_entry *entry);

/* Reads stale work trees and walks new anchors, until neither is left. */
int repos_settle(struct repos *repos, const struct walker *walker);

/* The innermost work tree around a path, or NULL. */
const struct repo *repos_around(const struct repos *repos, const char *path);

/* Is git in the middle of changing the work tree, with the index yet to follow? */
bool repo_is_busy(const struct repo *repo);

/*
 * Visits each entry of the index that is at or below one of `paths`, whose names are absolute,
 * with the value that it has there.
 */
typedef void tracked_visitor(const char *path, const struct git_index_entry *entry, void *value,
			     void *context);
int repo_find_tracked(const struct repo *repo, const struct table *paths, tracked_visitor *visit,
		      void *context);
