"""Repositories that a box makes, and whose files lead somewhere that it has not been given."""

import pytest


@pytest.mark.parametrize(
    "tree, stays",
    [
        ("$PWD/tree", True),
        ("../../tree", True),
        ("$HOME", False),
        ("/etc", False),
        ("$PWD/.git", False),
        ("$PWD/.vscode", False),
        ("$PWD/link", False),
        ("$PWD/tree/../tree", False),
    ],
)
def test_a_new_config_stays_only_with_a_work_tree_that_the_box_could_write(repo, tree, stays):
    script = f"""
        mkdir -p tree new/.git/{{objects,refs}}; ln -s tree link
        echo 'ref: refs/heads/main' > new/.git/HEAD
        echo -e "[core]\\nworktree = {tree}" > draft; mv draft new/.git/config
    """
    result = repo().sh(script)
    assert (repo.project / "new/.git/config").exists() == stays
    assert ("set aside" in result.err) != stays


def test_a_summary_of_many_plants_is_cut_short_and_the_log_is_not(user):
    result = user().sh("for n in {1..12}; do mkdir $n; touch $n/.envrc; done")
    assert "and more like that" in result.err and len(user.events("protect")) == 12
    assert not list(user.project.glob("*/.envrc"))
