/*
 * Lists the user's files. A link is followed, since dotfiles are often links; but not one that a
 * box could have made, which could lead anywhere. Inside a folder, such a link is copied as a link,
 * where it reaches only what the box has anyway.
 */
#include <limits.h>

#include "base/path.h"
#include "base/pattern.h"
#include "base/text.h"
#include "import/job.h"
#include "plan/access.h"

/* For each entry. */
enum { MAX_DEPTH = 64, MAX_FILES = 50000, MAX_BYTES = 1 << 30 };

struct search {
	struct job *job;
	const struct rule *rule;
	struct table territory; /* for a folder: whether a box could have written to it */
	struct table told;	/* the paths that the user has heard of */
	size_t files;
	off_t bytes;
};

struct place {
	const struct place *above;
	const char *path;
	const char *real;
	const char *tree; /* the real folder around it that is imported whole, or NULL */
	int depth;
	bool is_folder; /* false if that is not known yet */
};

/* Several entries may meet the same file. */
static void leave_out(struct search *search, const struct place *place, const char *reason)
{
	if (!table_get(&search->told, place->path))
		job_say(search->job, "%s is not in the box: %s",
			job_shown(search->job, place->path), reason);
	table_put(search->job->arena, &search->told, place->path, search);
}

static bool is_named(const struct search *search, const struct place *place)
{
	return text_equal(place->path, search->rule->path);
}

static void add(struct search *search, const struct place *place, const char *link,
		const struct stat *status)
{
	struct job *job = search->job;
	const struct rule *rule = import_rule_covers(search->rule, place->path) ?
					  import_rule_for(job->plan->policy, place->path) :
					  NULL;

	if (!rule || table_get(&job->items.by_path, place->path))
		return;
	search->bytes += link ? 0 : status->st_size;

	struct import_item *item = job_add_item(job, place->path);

	item->source = place->real;
	item->link = link;
	item->stamp = link ? stamp_with(1, link) : stamp_of_file(status);
	item->is_named = is_named(search, place);
	item->is_verbatim = !rule->origin.shipped && text_equal(rule->path, place->path);
}

static bool is_planted(struct search *search, const struct symlink *link)
{
	const char *folder = path_parent(search->job->arena, link->location);
	const char *answer = table_get(&search->territory, folder);

	if (!answer) {
		answer = job_is_territory(search->job, folder) ? "yes" : "no";
		table_put(search->job->arena, &search->territory, folder, (void *)answer);
	}
	return *answer == 'y';
}

/* Would this folder lead back into itself, or to far more than a part of an agent's setup? */
static bool is_too_wide(const struct search *search, const struct place *place, const char *real)
{
	for (const struct place *above = place->above; above; above = above->above)
		if (path_within(above->real, real))
			return true;
	return place->above && path_within(search->job->plan->home, real);
}

static void visit(struct search *search, int dir_fd, const char *name, struct place *place);

static void follow(struct search *search, struct place *place)
{
	struct job *job = search->job;
	const struct resolution *found = resolve_path(job->arena, place->real);
	const struct symlink *first = found->links.items;

	if (found->error == ENOENT || found->error == ENOTDIR)
		return;
	ARRAY_EACH(link, &found->links) {
		if (!is_planted(search, link))
			continue;
		if (place->tree)
			add(search, place, first->text, NULL);
		else
			leave_out(search, place,
				  arena_printf(job->arena,
					       "a box could have made the link %s; link to the "
					       "file itself from outside a box's reach",
					       link->location));
		return;
	}
	/* A package's links, and a virtual environment's to its interpreter, work only as links. */
	if (place->tree && first &&
	    ((*first->text != '/' && found->links.count == 1 &&
	      path_within(found->real, place->tree)) ||
	     (S_ISREG(found->mode) && (found->mode & S_IXUSR) &&
	      plan_shows_in_place(job->plan, found->real)))) {
		add(search, place,
		    path_within(found->real, place->tree) ? first->text : found->real, NULL);
		return;
	}
	if (found->error) {
		leave_out(search, place, strerror(found->error));
	} else if (!is_too_wide(search, place, found->real)) {
		AUTO_CLOSE int fd = io_open_exact(AT_FDCWD, path_parent(job->arena, found->real),
						  O_PATH | O_DIRECTORY);

		place->real = found->real;
		place->tree = NULL;
		visit(search, fd, path_name(found->real), place);
	}
}

static const char *joined(struct arena *arena, const char *folder, const char *name)
{
	char *path = arena_alloc(arena, strlen(folder) + strlen(name) + 2);

	stpcpy(stpcpy(stpcpy(path, folder), "/"), name);
	return path;
}

/* With getdents64(), which tells folders from files, a folder takes four calls rather than ten. */
static void visit_folder(struct search *search, int dir_fd, const char *name, struct place *place)
{
	enum { LISTING_BYTES = 4096 };
	struct arena *arena = search->job->arena;

	if (import_rule_covers(search->rule, place->path)) {
		if (!import_rule_for(search->job->plan->policy, place->path))
			return;
		place->tree = place->tree ? place->tree : place->real;
	}

	AUTO_CLOSE int fd = openat(dir_fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	AUTO_FREE char *listing = must_have(malloc(LISTING_BYTES));
	ssize_t length = -1;

	while (fd >= 0 && (length = getdents64(fd, listing, LISTING_BYTES)) > 0) {
		for (const char *at = listing; at < listing + length;) {
			const struct dirent64 *entry = (const void *)at;
			const char *inner = entry->d_name;

			at += entry->d_reclen;
			/* A clone's .git holds its history, and may hold a token. */
			if (!text_equal(inner, ".") && !text_equal(inner, "..") &&
			    !text_equal(inner, ".git"))
				visit(search, fd, inner,
				      &(struct place){ .above = place,
						       .path = joined(arena, place->path, inner),
						       .real = joined(arena, place->real, inner),
						       .tree = place->tree,
						       .depth = place->depth,
						       .is_folder = entry->d_type == DT_DIR });
		}
	}
	if (length < 0)
		leave_out(search, place, strerror(errno));
}

static bool is_over_limit(const struct search *search)
{
	return search->files > MAX_FILES || search->bytes > MAX_BYTES;
}

static void visit(struct search *search, int dir_fd, const char *name, struct place *place)
{
	const struct rule *rule = search->rule;
	struct stat status = { .st_mode = S_IFDIR };

	if (rule->pattern && !pattern_overlaps(rule->pattern, path_below(place->path, rule->base)))
		return;
	if (job_is_in_own_folder(search->job, place->real))
		return;
	search->files++;
	if (is_over_limit(search))
		return;
	if (++place->depth > MAX_DEPTH || strlen(place->path) >= PATH_MAX)
		leave_out(search, place, "it lies too deep");
	else if (!place->is_folder && fstatat(dir_fd, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		leave_out(search, place, strerror(errno));
	else if (S_ISLNK(status.st_mode))
		follow(search, place);
	else if (S_ISDIR(status.st_mode))
		visit_folder(search, dir_fd, name, place);
	else if (S_ISREG(status.st_mode))
		add(search, place, NULL, &status);
}

static const char *source_of(const struct job *job, const struct rule *rule)
{
	const struct policy *policy = job->plan->policy;

	for (size_t i = 0; rule->first_of && i < rule->first_of->count; i++) {
		const struct rule *choice = &rule->first_of->items[i];
		const char *source = import_source_of(job->arena, policy, choice->path);
		bool is_taken_out = !rule_in_force(rule->first_of, choice);

		ARRAY_EACH(later, &policy->import)
			is_taken_out |= later > rule && later->negated &&
					import_rule_covers(later, choice->path);
		if (!is_taken_out && access(source, F_OK) == 0)
			return source;
	}
	return import_source_of(job->arena, policy, rule->base);
}

/* Such an entry only gives a filter to some files of a folder that is searched anyway. */
static bool is_inside_folder(const struct policy *policy, const struct rule *rule)
{
	const struct rule *around = rule->pattern ? import_rule_for(policy, rule->base) : NULL;

	return around && !around->pattern;
}

void gather_items(struct job *job)
{
	const struct policy *policy = job->plan->policy;
	struct search search = { .job = job };

	ARRAY_EACH(folder, &job->plan->caller->own_dirs)
		strings_add(job->arena, &job->own_folders, resolve_path(job->arena, *folder)->real);
	ARRAY_EACH(rule, &policy->import) {
		struct place top = { .path = rule->base, .real = source_of(job, rule) };
		const size_t count_before = job->items.count;

		if (rule->negated || rule_is_taken_out(&policy->import, rule) ||
		    is_inside_folder(policy, rule))
			continue;
		search.rule = rule;
		search.files = 0;
		search.bytes = 0;
		follow(&search, &top);
		if (!is_over_limit(&search))
			continue;
		while (job->items.count > count_before)
			table_put(job->arena, &job->items.by_path,
				  job->items.items[--job->items.count]->path, NULL);
		leave_out(&search, &(struct place){ .path = rule->path },
			  "it has more than 50,000 files or 1 GiB; grant it with --read, or take "
			  "parts out of filesystem.import with \"!\" entries");
	}
}
