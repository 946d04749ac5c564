"""Finding the pull requests that clash."""

from math import ceil, log2

from hypothesis import given, settings
from hypothesis import strategies as st

from factory.issues.pulls.clashes import without_clashes


def search(issues, bad_sets, needs=None):
    tried = set()

    def goes_wrong(subset):
        tried.add(tuple(subset))
        return any(bad <= set(subset) for bad in bad_sets)

    needs = {issue: [] for issue in issues} | (needs or {})
    return *without_clashes(issues, needs, goes_wrong), len(tried)


@settings(derandomize=True, database=None)
@given(st.lists(st.sets(st.integers(1, 12), min_size=1, max_size=3), max_size=4))
def test_what_is_kept_works_and_each_clash_is_a_smallest_one(bad_sets):
    kept, clashes, _ = search(list(range(1, 13)), bad_sets)

    assert not any(bad <= set(kept) for bad in bad_sets)
    for clash in clashes:
        assert set(clash) in bad_sets
        assert not any(bad < set(clash) for bad in bad_sets)
    assert len(kept) == 12 - len(clashes)


def test_a_pair_among_many_takes_a_logarithmic_number_of_runs():
    _, clashes, runs = search(list(range(1, 129)), [{17, 90}])

    assert clashes == [[17, 90]]
    assert runs <= 2 * ceil(log2(128)) + 4


def test_what_needs_a_left_out_issue_is_left_out_too():
    assert search([1, 2, 3, 4], [{1, 2}], {3: [2]})[:2] == ([1, 4], [[1, 2]])
