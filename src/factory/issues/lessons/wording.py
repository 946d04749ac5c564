"""Compares the wording of lessons. It does no I/O."""

import re
from difflib import SequenceMatcher
from functools import lru_cache

_LEAST_SIMILARITY = 0.75
_WORD = re.compile(r"\w+(?:\.\w+)*|[=!<>+*&|]+")
_FILLER = re.compile(
    r"an?|the|always|please|should|must|do|does|be|is|are|to|of|for|in|on|at|with|that|this|these"
    r"|it|its|you|your|we|our|all|any|each|every|also|just|ever|here|and|when|whenever|there"
)
_SAME_MEANING = {
    "": r"make sure|be sure|remember to|(?:do not|don't|never) forget",
    "not": r"never|avoid|no|without|cannot|dont|\w+n't|instead of|rather than|over",
    "use": r"prefer|choose|favou?r|using",
    "add": r"include|write|create|provide",
    "put": r"place|keep|store",
    "function": r"method",
    "folder": r"directory",
    "repo": r"repository|project|codebase",
}
# Added to a sentence, one of these may turn it round.
_TURNING = re.compile(
    r"not|non|only|except|unless|but|stop|skip|omit|remov|delet|drop|refus|reject|forbid\w*|ban"
    r"|prohibit|discourag|deprecat|refrain|rare|seldom|less|fewer|wrong|bad|optional|off|out"
    r"|(?:un|dis)\w+|.*\d.*"
)
# `In tests, use fixtures` says the same as `Use fixtures in tests`.
_OPENING_CLAUSE = re.compile(r"((?:in|for|when|whenever|if|before|after|on) [^,]+), (.+)")
_PRAISE = re.compile(
    r"lgtm|looks?|good|great|nice|fine|perfect|ok|okay|approved?|ship|merg(?:e|ed|ing)|thanks?"
    r"|thx|ty|you|to|me|it|this|work|job|all|now|1"
)


def is_only_praise(text: str) -> bool:
    """True for `LGTM, thanks!` and its like, from which nothing can be learned."""
    return all(_PRAISE.fullmatch(word) for word in re.findall(r"\w+", text.lower()))


def say_the_same(first: str, second: str) -> bool:
    """True if they differ only in form, or by a few added words that turn nothing round.

    A word in place of another, as in `tabs` and `spaces`, may be opposite advice. So may the same
    words in another order. A lesson too many costs less than one that is lost.
    """
    ours, theirs = _key_words(first), _key_words(second)
    if not (set(ours) <= set(theirs) or set(theirs) <= set(ours)):
        return False
    matcher = SequenceMatcher(None, ours, theirs, autojunk=False)
    changes = [change for change in matcher.get_opcodes() if change[0] != "equal"]
    if {change[0] for change in changes} not in (set(), {"insert"}, {"delete"}):
        return False
    added = [word for _, a, b, c, d in changes for word in (*ours[a:b], *theirs[c:d])]
    return matcher.ratio() >= _LEAST_SIMILARITY and not any(map(_TURNING.fullmatch, added))


@lru_cache(maxsize=4096)
def _key_words(sentence: str) -> tuple[str, ...]:
    text = sentence.casefold().replace("\u2019", "'").replace("**", "")
    if clause := _OPENING_CLAUSE.fullmatch(text):
        text = f"{clause[2]} {clause[1]}"
    for word, others in _SAME_MEANING.items():
        text = re.sub(rf"\b(?:{others})\b", word, text)
    words = [word for word in _WORD.findall(text) if not _FILLER.fullmatch(word)]
    return tuple(map(_stem, words)) or (text,)


def _stem(word: str) -> str:
    if word == "only":
        return word
    stem = re.sub(r"(?<=\w{3})(?:ing|ed|ies|es|ly|(?<!s)s|e|y)$", "", word)
    return re.sub(r"(?<=\w)([bdgmnprt])\1$", r"\1", stem)  # `logging` and `log`
