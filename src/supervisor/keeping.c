/* Before the box is built: snapshots for `undo`, copies for `review`, layers for `append`. */
#include "base/tree.h"
#include "changes/rights.h"
#include "supervisor/state.h"

int keeping_prepare(struct supervisor *supervisor, struct error *err)
{
	const struct run_request *request = supervisor->request;
	struct plan *plan = supervisor->plan;
	const struct tree_keeper keeper = { request->store, &supervisor->run,
					    plan->survey.repos.guard, request->quiet };

	if (request->resumption && resume_check(request->resumption, &plan->trees, err) < 0)
		return -1;
	ARRAY_EACH(tree, &plan->trees) {
		if (request->verbose)
			say("getting %s ready to keep its changes", tree->root);
		if (trees_prepare(supervisor->arena, &keeper, tree,
				  (size_t)(tree - plan->trees.items), err) < 0)
			return -1;
	}
	if (request->resumption &&
	    resume_into(request->resumption, &plan->trees, supervisor->run.fd, err) < 0)
		return -1;
	plan_use_trees(supervisor->arena, plan);
	return 0;
}

static int remove_work(void *run, struct error *err)
{
	return tree_remove(((struct run_folder *)run)->fd, RUN_WORK) < 0 ?
		       fail_errno(err, "remove the run's snapshots") :
		       0;
}

void keeping_abandon(struct supervisor *supervisor)
{
	struct error err;

	if (supervisor->plan->trees.count && rights_run(remove_work, &supervisor->run, &err) < 0)
		supervisor_notice(supervisor, err.text);
}
