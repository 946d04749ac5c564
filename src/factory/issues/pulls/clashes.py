"""Finds which pull requests work together, and which clash. It does no I/O of its own."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping, Sequence

# Says whether these issues' pull requests, merged onto the base in this order, go wrong.
GoesWrong = Callable[[list[int]], bool]


def dependencies_first(issues: Sequence[int], needs: Mapping[int, Sequence[int]]) -> Iterator[int]:
    """Yields each issue once, after those it needs. Unlike graphlib, it tolerates a cycle."""
    stack = [(issue, False) for issue in reversed(issues)]
    seen = set()
    while stack:
        issue, has_dependencies_done = stack.pop()
        if has_dependencies_done:
            yield issue
        elif issue not in seen:
            seen.add(issue)
            stack.append((issue, True))
            stack += [(needed, False) for needed in needs[issue]]


def without_clashes(
    order: Sequence[int], needs: Mapping[int, Sequence[int]], goes_wrong: GoesWrong
) -> tuple[list[int], list[list[int]]]:
    """Returns the issues that work together, and the clashes.

    The last issue of each clash is left out, with whatever needs it.
    """
    kept = list(order)
    clashes = []
    while kept and goes_wrong(kept):
        clash = _smallest_clash(kept, goes_wrong)
        clashes.append(clash)

        left_out = {clash[-1]}
        for issue in kept:
            if left_out.intersection(needs[issue]):
                left_out.add(issue)
        kept = [issue for issue in kept if issue not in left_out]
    return kept, clashes


def _smallest_clash(issues: list[int], goes_wrong: GoesWrong) -> list[int]:
    """All of `issues` together go wrong. It finds each member by bisection, the last one first."""
    clash: list[int] = []
    suspects = issues
    while suspects and not (clash and goes_wrong(clash)):
        position = _first_to_go_wrong(suspects, clash, goes_wrong)
        clash.insert(0, suspects[position])
        suspects = suspects[:position]
    return clash


def _first_to_go_wrong(suspects: list[int], clash: list[int], goes_wrong: GoesWrong) -> int:
    def is_enough(position: int) -> bool:
        return goes_wrong([*suspects[: position + 1], *clash])

    last = len(suspects) - 1  # known to be enough
    return bisect_left(range(last), True, key=is_enough)
