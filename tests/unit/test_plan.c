/* Plans: what a policy lets a box do with each path of a small tree, and what it refuses. */
#include "git_shell.h"
#include "plan/access.h"

static struct caller caller;
static struct plan plan;
static struct error err;

/* Plans a policy of these keys, for the project ~/project. Single quotes stand for double ones. */
static int make(const char *keys)
{
	static struct policy policy;
	const struct policy_context context = { caller.project, caller.home, "u", "/nonexistent",
						"/nonexistent/managed.json" };
	char *text = arena_printf(&arena, "{%s}", keys);
	struct policy_request request = { 0 };

	for (char *quote; (quote = strchr(text, '\''));)
		*quote = '"';
	strings_add(&arena, &request.policies, text);
	if (policy_load(&arena, &context, &request, &policy, &err) < 0)
		fail_msg("%s\n", err.text);
	return plan_make(&arena, &(struct plan_request){ .policy = &policy, .caller = &caller },
			 &plan, &err);
}

static const char *in_home(const char *path)
{
	return path_join(&arena, caller.home, path);
}

static void grant(const char *lists)
{
	if (make(arena_printf(&arena, "'filesystem': {%s}", lists)) < 0)
		fail_msg("%s: %s\n", lists, err.text);
}

static void expect_refusal(const char *keys, const char *words)
{
	assert_int_equal(make(keys), -1);
	if (!strstr(err.text, words))
		fail_msg("%s: %s\n", keys, err.text);
}

TEST(the_most_specific_and_then_the_latest_entry_decides)
{
	static const char *const paths[] = { "project", "project/src", "data", "data/inner" };
	static const char *const cases[][2] = {
		{ "", "----" },
		{ "'write': ['.']", "ww--" },
		{ "'write': ['.'], 'read': ['src', '~/data']", "wrrr" },
		{ "'read': ['src'], 'write': ['.']", "wr--" },
		{ "'read': ['.'], 'write': ['src']", "rw--" },
		{ "'write': ['.', '!src']", "w---" },
		{ "'write': ['.', '!src', 'src']", "ww--" },
		{ "'write': ['src', '!.']", "----" },
		{ "'read': ['~/data'], 'write': ['~/data', '!~/data/inner']", "--wr" },
		{ "'read': ['~/data/in*']", "---r" },
		{ "'read': [{'source': '~/missing', 'optional': true}]", "----" },
		{ "'direct': ['.'], 'protect': ['src']", "wr--" },
		{ "'direct': ['.'], 'hide': ['src']", "w---" },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		grant(cases[i][0]);
		for (size_t j = 0; j < COUNT_OF(paths); j++)
			if ("-rw"[plan_access(&arena, &plan, in_home(paths[j]))->access] !=
			    cases[i][1][j])
				fail_msg("%s: wrong access to %s\n", cases[i][0], paths[j]);
		for (size_t j = 1; j < plan.mounts.count; j++)
			assert_true(strcmp(plan.mounts.items[j - 1].target,
					   plan.mounts.items[j].target) < 0);
	}
}

TEST(a_restriction_holds_wherever_its_path_shows)
{
	grant("'read': ['~/data', {'source': '~/data', 'target': '/twin'}, '!~/data/inner']");
	assert_int_equal(plan_mount_at(&plan, "/twin/file")->access, ACCESS_READ);
	assert_int_equal(plan_mount_at(&plan, "/twin/inner/file")->kind, MOUNT_MASK);
	assert_int_equal(plan_mount_at(&plan, in_home("data/inner"))->kind, MOUNT_MASK);
}

TEST(a_folder_above_a_restriction_cannot_be_renamed)
{
	grant("'direct': ['.'], 'read': ['src/deep']");
	assert_int_equal(plan.rename_locks.count, 1);
	assert_string_equal(plan.rename_locks.items[0], in_home("project/src"));
}

TEST(the_state_directory_is_masked_in_a_wider_grant)
{
	grant("'read': ['~']");
	assert_int_equal(plan_access(&arena, &plan, in_home("data"))->access, ACCESS_READ);
	assert_int_equal(plan_access(&arena, &plan, caller.state_dir)->access, ACCESS_NONE);
	expect_refusal("'filesystem': {'read': ['~/state']}", "agentbox's own folder");
}

TEST(a_link_that_a_box_could_have_made_grants_nothing)
{
	expect_refusal("'filesystem': {'read': ['to-data']}", "a box could have made");
	grant("'read': ['~/to-data']");
	assert_int_equal(plan_access(&arena, &plan, in_home("data"))->access, ACCESS_READ);
}

TEST(a_grant_that_cannot_be_meant_is_refused)
{
	expect_refusal("'filesystem': {'read': ['~/missing']}", "does not exist");
	expect_refusal("'filesystem': {'write': ['.', '!missing']}", "does not exist");
	expect_refusal("'filesystem': {'read': ['/proc']}", "cannot be granted");
}

TEST(never_refuses_a_plan_until_the_grant_is_narrowed)
{
	static const char *const cases[][3] = {
		{ "'read': ['~/data/inner']", "'read': ['~/data']",
		  "'read': ['~/data', '!~/data/inner']" },
		{ "'read': ['~/data']", "'read': ['~/data/inner']", "'read': ['.']" },
		{ "'read': ['~/to-data']", "'read': ['~/data']", "'read': ['.']" },
		{ "'read': ['~/data/*/new']", "'read': ['~/data/inner']", "'read': ['.']" },
		{ "'write': ['src']", "'write': ['.']", "'write': ['.'], 'read': ['src']" },
		{ "'delete': ['src']", "'write': ['.']", "'append': ['.']" },
	};
	const char *keys[3];

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		for (size_t j = 1; j < 3; j++)
			keys[j] = arena_printf(&arena, "'never': {%s}, 'filesystem': {%s}",
					       cases[i][0], cases[i][j]);
		expect_refusal(keys[1], "forbids");
		assert_int_equal(make(keys[2]), 0);
	}
}

static int make_tree(void **state)
{
	if (enter_folder(state) < 0)
		return -1;
	shell("mkdir -p project/src/deep data/inner state; ln -s data to-data; ln -s ../data "
	      "project/to-data");
	caller = (struct caller){ .user = "u",
				  .full_name = "u",
				  .group = "u",
				  .shell = "/bin/sh",
				  .home = resolve_path(&arena, folder)->real };
	caller.project = caller.project_spelling = in_home("project");
	caller.state_dir = in_home("state");
	strings_add(&arena, &caller.own_dirs, caller.state_dir);
	return 0;
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_most_specific_and_then_the_latest_entry_decides),
		cmocka_unit_test(a_restriction_holds_wherever_its_path_shows),
		cmocka_unit_test(a_folder_above_a_restriction_cannot_be_renamed),
		cmocka_unit_test(the_state_directory_is_masked_in_a_wider_grant),
		cmocka_unit_test(a_link_that_a_box_could_have_made_grants_nothing),
		cmocka_unit_test(a_grant_that_cannot_be_meant_is_refused),
		cmocka_unit_test(never_refuses_a_plan_until_the_grant_is_narrowed),
	};

	return cmocka_run_group_tests(tests, make_tree, leave_folder);
}
