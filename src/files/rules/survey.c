/* Searches the grants at launch, and again from the view as anchors appear. It writes nothing. */
#include "files/rules/survey.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "base/text.h"
#include "files/rules/class.h"
#include "files/rules/links.h"
#include "files/rules/spare.h"

static void add_finding(struct survey *survey, const struct walk_entry *entry, enum guard_list list,
			bool covers)
{
	const struct guard *guard = survey->repos.guard;
	const struct guard_rule *rule = spot_rule(guard, entry->spot, list);
	const struct guard_rule *implied =
		&guard->rules.items[S_ISLNK(entry->type) ? RULE_LINK : RULE_GIT];

	if (table_get(&survey->found[list], entry->path))
		return;

	struct finding *finding = arena_alloc(guard->arena, sizeof(*finding));

	*finding = (struct finding){
		.path = arena_text(guard->arena, entry->path),
		.type = entry->type,
		.list = list,
		.covers = covers,
		.cause = entry->obstacle ? entry->obstacle : (rule ? rule : implied)->cause,
		.is_default = rule && rule->marks & MARK_DEFAULT && !entry->obstacle,
		.is_unsearched = entry->obstacle,
	};
	*ARRAY_ADD(guard->arena, &survey->findings) = finding;
	table_put(guard->arena, &survey->found[list], entry->path, finding);
}

/* Returns whether the walk should skip the entry. */
static bool visit_hidden(struct survey *survey, const struct walk_entry *entry)
{
	struct guard *guard = survey->repos.guard;

	if (walk_is_edge(guard, entry, GUARD_HIDE, false))
		add_finding(survey, entry, GUARD_HIDE, false);
	if (walk_is_edge(guard, entry, GUARD_HIDE, true) && !S_ISLNK(entry->type)) {
		if (spare_entry(guard, survey->made_fd, entry)) {
			guard_note(guard, (struct note){ .kind = NOTE_SPARED,
							 .path = entry->path,
							 .first = !S_ISDIR(entry->type) });
			return true;
		}
		add_finding(survey, entry, GUARD_HIDE, true);
	}
	return spot_rule(guard, entry->spot, GUARD_HIDE) &&
	       (!S_ISDIR(entry->type) || !spot_may_have_holes(guard, entry->spot));
}

/* Lists git's protected files, but not locks and the like, which come and go too fast to pin. */
static bool visit_git_file(struct survey *survey, const struct walk_entry *entry)
{
	struct path_class class = class_of(survey->repos.guard, entry->folder, entry->spot,
					   entry->name, entry->type);
	bool is_hooks = S_ISDIR(entry->type) && entry->spot->git == PLACE_HOOKS;

	if (class.git <= GIT_OBJECT)
		return false;
	if (is_hooks || (class.git != GIT_STATE && class.git != GIT_LOCK &&
			 class.git != GIT_NOISE && entry->folder->git != PLACE_HOOKS))
		add_finding(survey, entry, class.is_hidden ? GUARD_HIDE : GUARD_PROTECT, true);
	return !is_hooks;
}

/* Connects as a datagram socket: a stream listener gives EPROTOTYPE, and notices nothing. */
static bool is_listened_on(const struct walk_entry *entry)
{
	AUTO_CLOSE int file_fd = io_open_exact(entry->dir_fd, entry->name, O_PATH);
	AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	text_format(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d", file_fd);
	return fd >= 0 && (connect(fd, (struct sockaddr *)&address, sizeof(address)) == 0 ||
			   errno == EPROTOTYPE);
}

void survey_follow_link(struct guard *guard, const struct walk_entry *link)
{
	/* Anchor the link: moving a folder above it could make it lead elsewhere. */
	if (link->spot->area == AREA_WRITE &&
	    (spot_rule(guard, link->spot, GUARD_HIDE) ||
	     spot_rule(guard, link->spot, GUARD_PROTECT) || links_redirect_protection(guard, link)))
		guard_cover(guard, link->path, RULE_LINK);
	/* git follows a link in the place of a hook, of "hooks" or of its config. */
	if (git_file_of(link->folder->git, link->name, S_IFREG) > GIT_OBJECT &&
	    git_file_of(link->folder->git, link->name, S_IFDIR) > GIT_OBJECT)
		links_cover(guard, link->path, RULE_GIT);
	links_follow(guard, link, GUARD_HIDE);
	links_follow(guard, link, GUARD_PROTECT);
}

static int visit(const struct walk_entry *entry, void *context)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct survey *survey = context;
	struct guard *guard = survey->repos.guard;
	bool is_protected = spot_rule(guard, entry->spot, GUARD_PROTECT);

	if (entry->obstacle) {
		add_finding(survey, entry, GUARD_HIDE, true);
		return WALK_SKIP;
	}
	if (entry->spot->is_dot_git)
		repos_add(&survey->repos, path_parent(&arena, entry->path));
	if (S_ISLNK(entry->type))
		survey_follow_link(guard, entry);
	if (visit_hidden(survey, entry))
		return WALK_SKIP;
	if (walk_is_edge(guard, entry, GUARD_PROTECT, is_protected))
		add_finding(survey, entry, GUARD_PROTECT, is_protected);
	if (visit_git_file(survey, entry))
		return WALK_SKIP;
	if (!is_protected && S_ISSOCK(entry->type) && is_listened_on(entry))
		strings_add_copy(guard->arena, &survey->sockets, entry->path);
	return WALK_GO_ON;
}

static int compare_findings(const void *left, const void *right)
{
	return strcmp((*(struct finding *const *)left)->path,
		      (*(struct finding *const *)right)->path);
}

int survey_catch_up(struct survey *survey, struct error *err)
{
	struct findings *findings = &survey->findings;

	if (repos_catch_up(&survey->repos, &(struct walker){ .guard = survey->repos.guard,
							     .visit = visit,
							     .context = survey,
							     .err = err }) < 0)
		return -1;
	ARRAY_SORT(findings, compare_findings);
	return 0;
}

bool survey_retry(struct survey *survey, const char *folder)
{
	struct guard *guard = survey->repos.guard;
	const struct finding *finding = table_get(&survey->found[GUARD_HIDE], folder);

	if (!finding || !finding->is_unsearched)
		return false;
	strings_add(guard->arena, &guard->unwalked, finding->path);
	ARRAY_EACH(repo, &survey->repos.list)
		repo->is_stale = true;
	return true;
}

int survey_take(struct survey *survey, const char *project, struct error *err)
{
	struct guard *guard = survey->repos.guard;
	struct git_layout enclosing;

	guard->unwalked.count = 0;
	strings_add(guard->arena, &guard->unwalked, "/");
	repos_read_global(&survey->repos);
	if (git_find_enclosing(guard->arena, project, &enclosing))
		repos_add(&survey->repos, enclosing.top);
	return survey_catch_up(survey, err);
}

const char *survey_ignore_line(struct arena *arena, const struct repos *repos, const char *path)
{
	const struct repo *repo = repos_around(repos, path);
	const char *rest = repo ? path_below(path, repo->layout.top) : path_name(path);
	char *line = arena_alloc(arena, 2 * strlen(rest) + 2);
	char *out = stpcpy(line, repo ? "/" : "");

	for (; *rest; rest++) {
		if (strchr("*?[\\ #!", *rest))
			*out++ = '\\';
		*out++ = (char)(strchr("\r\n", *rest) ? '?' : *rest);
	}
	return line;
}
