"""Tells a mutant that did not compile from one that a test caught."""

import re

_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_LONGEST_LINE = 1000
# Each matches from the start of a line, since a failed assertion can quote any of these words.
_COMPILER_ERRORS = [
    r"FAIL\s+\S+ \[(build|setup) failed\]",  # go test
    r"(vet: )?\S+\.go:\d+:\d+: ",  # go build and go vet; a test's message has no column
    r"error\[E\d{4}\]: |error: could not compile |error: aborting due to ",  # rustc and cargo
    r"\s*\S+\.java:\d+: error: ",  # javac
    r"\[ERROR\] (COMPILATION ERROR|\S+\.java:\[\d+,\d+\] )",  # Maven
    r"> Compilation failed|Execution failed for task '\S*:compile\w*Java'",  # Gradle
    r"(# )?\s*(\S+(\(\d+,\d+\):|:\d+:\d+ -) )?error TS\d+: ",  # tsc and ts-jest
    r"(# )?\s*TSError: . Unable to compile TypeScript",  # ts-node
    r"(# )?\s*(Error( \[\w+\])?: )?(Transform|Build) failed with \d+ errors?",  # esbuild's API
    r"[✘X] \[ERROR\] ",  # esbuild
    r"\s*SyntaxError: \S+\.[cm]?[jt]sx?: .*\(\d+:\d+\)",  # Babel
]
_COMPILER_ERROR = re.compile("|".join(_COMPILER_ERRORS))
# It counts only below the place in a source file, as `JSON.parse` throws a SyntaxError too.
_SYNTAX_ERROR = re.compile(r"(E|#)?\s*(SyntaxError|IndentationError|TabError)( \[\w+\])?: ")
_SOURCE_FILE = re.compile(r'File "[^"<]+\.py", line \d+$|\.[cm]?[jt]sx?:\d+$')
_LINES_ABOVE = 4


def did_not_compile(output: str) -> bool:
    """Whether the output of a failed test command shows that the code was refused before it ran."""
    lines = [line[:_LONGEST_LINE].rstrip() for line in _COLOUR.sub("", output).splitlines()]
    for number, line in enumerate(lines):
        if _COMPILER_ERROR.match(line):
            return True
        if _SYNTAX_ERROR.match(line):
            above = lines[max(0, number - _LINES_ABOVE) : number]
            if any(_SOURCE_FILE.search(earlier) for earlier in above):
                return True
    return False
