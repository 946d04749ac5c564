"""Finds, in a reviewer's free text, the words that may name a test."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

_LONGEST_TEXT = 10_000
_LABEL = re.compile(r"(?i)(?<![\w./-])tests?[*_]{0,2}:(?!:)[*_]{0,2}")  # `Test:`, `**Tests:**`
_PATH = r"[\w@./-]*\w\.(?:py|[cm]?[jt]sx?|go|rs|rb|java|kt|scala|groovy|cs|php|swift|exs|sh)\b"
_TOKEN = re.compile(
    r"`(?P<code>[^`\n]+)`"
    r'|"(?P<double>[^"\n]+)"|\u201c(?P<curly>[^\u201d\n]+)\u201d'
    r"|(?<!\w)'(?P<single>[^\n]+?)'(?!\w)"
    r"|(?P<word>[\w@./-]+(?:(?:::|#)[\w./-]+)*(?:\[[^\]\n]*\]|\([^)\s]*\))?)"
)
# `tests/test_a.py`, with a line number or a test's name after it.
_IN_FILE = re.compile(rf"(?P<file>{_PATH})(?:[:#]L?[\d:-]+|(?:::|#|:? *[>\u203a:] *)(?P<name>.+))?")
_TEST_CALL = re.compile(r"(?:test|it|describe)\( *(['\"])(.+?)\1.*")
_TEST_NAME = re.compile(
    r"(?:\w+(?:::|[.#]))*(?:test_\w+|[Tt]est[A-Z0-9_]\w*)(?:\[.*\]|/\S+)?"
    r"|(?:\w+(?:::|\.))*(?:tests::|\w+Tests?[.#])\w+"  # Rust and Java
)
_TEST_FILE = re.compile(r"test_.*\.py|.*_test\.\w+|.*\.(?:test|spec)\.\w+|.*[a-z0-9]Tests?\.\w+")
_HELPER_FILE = re.compile(r"test_(?:helper|util)s?\.py")
# What may stand just before a test's title, and not before a string that the test checks.
_BEFORE_TITLE = re.compile(rf"(?:^|\btest|{_PATH}[`:\d]*)[\s:,(>\u203a\u2013\u2014-]*$")
_SOURCE_WORD = r"(?:function|method|helper|fixture|setting|option|variable|module|flag|key)"
_CALLED_SOURCE = re.compile(rf"(?<!test )\b(?:{_SOURCE_WORD}|calls|uses) $")
_THEN_SOURCE = re.compile(rf" {_SOURCE_WORD}\b")
_THEN_FILE = re.compile(rf" (?:in |from |\()`?({_PATH})")


@dataclass(frozen=True)
class Mention:
    text: str
    file: str = ""
    name: str = ""  # empty for a whole file
    is_labelled: bool = False  # it stands where the text announces a test
    is_aside: bool = False  # the words around it suggest source code

    @property
    def looks_like_test(self) -> bool:
        return bool(_TEST_NAME.fullmatch(self.name))

    @property
    def is_title(self) -> bool:
        return " " in self.name and not self.looks_like_test


def is_test_file(path: str) -> bool:
    name = path.rpartition("/")[2]
    return bool(_TEST_FILE.fullmatch(name)) and not _HELPER_FILE.fullmatch(name)


def mentions_in(text: str, titles: Collection[str]) -> Iterator[Mention]:
    """`titles` are those of known tests. After `Test:` they are found without quotes too."""
    before, *labelled = _LABEL.split(text[:_LONGEST_TEXT])
    for mention in _mentions(before, is_labelled=False):
        yield replace(mention, is_aside=mention.is_aside or bool(labelled))
    for part in labelled:
        yield from _mentions(_with_quotes(part, titles), is_labelled=True)


def _with_quotes(text: str, titles: Collection[str]) -> str:
    """Puts backticks around the known titles that stand outside any quotes."""
    for title in sorted((title for title in titles if title in text), key=len, reverse=True):
        quoted = [token.span() for token in _TOKEN.finditer(text) if not token["word"]]
        match = re.search(rf"(?:(?<=::)|(?<![\w:])){re.escape(title)}(?!\w)", text)
        if match and not any(start < match.start() < end for start, end in quoted):
            text = f"{text[: match.start()]} `{title}`{text[match.end() :]}"
    return text


def _mentions(text: str, *, is_labelled: bool) -> Iterator[Mention]:
    for token in _TOKEN.finditer(text):
        words = token[token.lastgroup or 0].strip()
        if token["word"]:
            words = words.rstrip(".-")
        mention = _parse(words)
        if token["word"] and not (mention.file or mention.looks_like_test or "_" in words):
            continue

        before = text[max(token.start() - 200, 0) : token.start()]
        after = text[token.end() :]
        is_source = _is_called_source(before, after)
        is_announced = is_labelled and not is_source
        if not mention.looks_like_test:
            is_announced = is_announced and bool(_BEFORE_TITLE.search(before))
        if token["code"] and re.search(r"[=(]", mention.name) and mention.is_title:
            is_announced = False  # an expression, such as `add(1, 2) == 3`
        yield replace(mention, is_labelled=is_announced, is_aside=is_source or words.endswith(")"))


def _is_called_source(before: str, after: str) -> bool:
    if _CALLED_SOURCE.search(before) or _THEN_SOURCE.match(after):
        return True
    place = _THEN_FILE.match(after)
    return bool(place and not re.search(r"(?i)test|spec|\.rs$", place[1]))


def _parse(words: str) -> Mention:
    if in_file := _IN_FILE.fullmatch(words):
        name = (in_file["name"] or "").strip("\"'").removesuffix("()")
        return Mention(words, in_file["file"].removeprefix("./"), name)
    if call := _TEST_CALL.fullmatch(words):
        return Mention(call[2], name=call[2])
    return Mention(words, name=words.removesuffix("()").replace(" \u203a ", " > "))
