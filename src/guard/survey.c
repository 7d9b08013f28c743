/* The search at launch. It changes nothing on disk. */
#include "guard/survey.h"

#include "base/cleanup.h"
#include "base/path.h"
#include "base/text.h"
#include "guard/links.h"
#include "store/hidden.h"

#include <fcntl.h>
#include <sys/stat.h>

struct surveyor {
	struct survey *survey;
	struct guard *guard;
	struct table found[GUARD_SKIP];
	size_t judged; /* how many findings have been looked up in git */
};

static void add_finding(struct surveyor *surveyor, const struct walk_entry *entry,
			enum guard_list list, bool covers)
{
	struct arena *arena = surveyor->guard->arena;
	const struct guard_rule *rule = spot_rule(surveyor->guard, entry->spot, list);
	struct finding *finding = table_get(&surveyor->found[list], entry->path);

	if (finding && !finding->is_spared && !entry->obstacle)
		return;
	finding = arena_alloc(arena, sizeof(*finding));
	*finding = (struct finding){
		.path = arena_text(arena, entry->path),
		.type = entry->type,
		.list = list,
		.covers = covers,
		.cause = rule ? rule->cause : surveyor->guard->rules.items[RULE_LINK].cause,
		.is_default = rule && rule->marks & MARK_DEFAULT && !entry->obstacle,
	};
	if (entry->obstacle)
		finding->cause = entry->obstacle;
	else if (!rule && S_ISREG(entry->type))
		finding->cause = surveyor->guard->rules.items[RULE_GIT].cause;
	*ARRAY_ADD(arena, &surveyor->survey->findings) = finding;
	if (!entry->obstacle)
		table_put(arena, &surveyor->found[list], entry->path, finding);
	if (entry->spot->area == AREA_WRITE && covers && (list == GUARD_PROTECT || entry->obstacle))
		guard_note(surveyor->guard,
			   (struct note){ .kind = NOTE_PINNED, .path = entry->path });
}

bool survey_is_environment(const struct walk_entry *entry)
{
	AUTO_ARENA struct arena arena = { 0 };

	return S_ISDIR(entry->type) &&
	       faccessat(entry->dir_fd, arena_printf(&arena, "%s/pyvenv.cfg", entry->name), F_OK,
			 0) == 0;
}

/* A link, or a ".git" file, is protected for where it leads. */
static bool is_signpost(const struct guard *guard, const struct walk_entry *entry)
{
	if (!S_ISLNK(entry->type))
		return S_ISREG(entry->type) && text_equal(entry->name, ".git");
	return entry->spot->in_git || spot_rule(guard, entry->spot, GUARD_HIDE) ||
	       links_redirect_protection(guard, entry);
}

static void visit_hidden(struct surveyor *surveyor, const struct walk_entry *entry)
{
	struct guard *guard = surveyor->guard;

	if (walk_is_edge(guard, entry, GUARD_HIDE, false))
		add_finding(surveyor, entry, GUARD_HIDE, false);
	if (!walk_is_edge(guard, entry, GUARD_HIDE, true) || S_ISLNK(entry->type))
		return;
	if (spot_rule(guard, entry->spot, GUARD_HIDE)->marks & MARK_DEFAULT &&
	    survey_is_environment(entry))
		guard_note(guard, (struct note){ .kind = NOTE_SPARED, .path = entry->path });
	else
		add_finding(surveyor, entry, GUARD_HIDE, true);
}

static int visit(const struct walk_entry *entry, void *context)
{
	struct surveyor *surveyor = context;
	const struct guard *guard = surveyor->guard;
	bool is_protected = spot_rule(guard, entry->spot, GUARD_PROTECT);

	if (entry->obstacle) {
		add_finding(surveyor, entry, GUARD_HIDE, true);
		return WALK_SKIP;
	}
	repos_notice(&surveyor->survey->repos, entry);
	visit_hidden(surveyor, entry);
	if (walk_is_edge(guard, entry, GUARD_PROTECT, is_protected))
		add_finding(surveyor, entry, GUARD_PROTECT, is_protected);
	else if (!is_protected && is_signpost(guard, entry))
		add_finding(surveyor, entry, GUARD_PROTECT, true);
	if (S_ISLNK(entry->type)) {
		links_follow(surveyor->guard, entry, GUARD_HIDE);
		links_follow(surveyor->guard, entry, GUARD_PROTECT);
	}
	return spot_rule(guard, entry->spot, GUARD_HIDE) &&
			       !spot_may_have_holes(guard, entry->spot) ?
		       WALK_SKIP :
		       WALK_GO_ON;
}

static void note_tracked(const char *path, const struct git_index_entry *entry, void *value,
			 void *context)
{
	struct finding *finding = value;

	if (!finding->tracked_as)
		finding->tracked_as = arena_text(context, path);
	finding->has_tracked_content |= entry->size > 0;
}

/* What a damaged index says is not believed, so the files stay hidden. */
static void look_up_in(struct surveyor *surveyor, const struct repo *repo,
		       const struct findings *fresh)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct table paths = { 0 };

	ARRAY_EACH(finding, fresh)
		if ((*finding)->list == GUARD_HIDE && (*finding)->covers &&
		    path_within((*finding)->path, repo->layout.top) &&
		    repos_around(&surveyor->survey->repos, (*finding)->path) == repo)
			table_put(&arena, &paths, (*finding)->path, *finding);
	if (paths.count &&
	    repo_find_tracked(repo, &paths, note_tracked, surveyor->guard->arena) < 0)
		ARRAY_EACH(finding, fresh)
			if (table_get(&paths, (*finding)->path))
				(*finding)->tracked_as = NULL;
}

static void spare_tracked(struct surveyor *surveyor)
{
	struct survey *survey = surveyor->survey;
	const struct findings fresh = { survey->findings.items + surveyor->judged,
					survey->findings.count - surveyor->judged, 0 };

	surveyor->judged = survey->findings.count;
	ARRAY_EACH(repo, &survey->repos.list)
		if (repo->layout.git_dir)
			look_up_in(surveyor, repo, &fresh);
	ARRAY_EACH(item, &fresh) {
		struct finding *finding = *item;

		finding->is_spared = finding->tracked_as && finding->is_default &&
				     !hidden_before(survey->memory, finding->path);
		if (finding->is_spared)
			guard_note(surveyor->guard,
				   (struct note){ .kind = NOTE_SPARED, .path = finding->path });
	}
}

static int compare_findings(const void *left, const void *right)
{
	return strcmp((*(struct finding *const *)left)->path,
		      (*(struct finding *const *)right)->path);
}

int survey_take(struct survey *survey, const char *project, struct error *err)
{
	struct guard *guard = survey->repos.guard;
	struct surveyor surveyor = { .survey = survey, .guard = guard };
	const struct walker walker = { guard, survey->repos.watches, false, visit, &surveyor, err };
	struct git_layout enclosing;

	guard->unwalked.count = 0;
	if (git_find_enclosing(guard->arena, project, &enclosing))
		repos_add(&survey->repos, enclosing.top);
	if (walk_path(&walker, "/") < 0)
		return -1;
	for (;;) {
		if (repos_settle(&survey->repos, &walker) < 0)
			return -1;
		if (surveyor.judged == survey->findings.count)
			break;
		spare_tracked(&surveyor);
	}
	if (survey->findings.count)
		qsort(survey->findings.items, survey->findings.count, sizeof(struct finding *),
		      compare_findings);
	survey->repos.is_under_way = true;
	return 0;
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
