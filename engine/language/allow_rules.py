"""Matches a command against `allow` rules, word by word as the shell would split it."""

import re
import shlex
from collections.abc import Iterable
from fnmatch import fnmatchcase

# These never match, in quotes or not: separators, redirections, substitutions, line breaks and other controls.
_NEVER = re.compile(r"[;&|<>`$\x00-\x08\x0a-\x1f\x7f-\x9f\u2028\u2029]")
_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*\"""")
# Outside quotes: a subshell or a function, and a comment, whose words the shell drops.
_SYNTAX = re.compile(r"[()]|(?:^|[ \t])#")
# Quotes decide whether the shell expands these, so equal words may then be different commands.
_EXPANDS = re.compile(r"[*?\[{~=!]")


def words_of(command: str) -> list[str] | None:
    """Gives the words of one simple command, or None for anything else."""
    if _NEVER.search(command) or _SYNTAX.search(_QUOTED.sub("_", command)):
        return None
    try:
        return shlex.split(command) or None
    except ValueError:
        return None


def rule_problem(rule: str) -> str | None:
    if words_of(rule) is not None:
        return None
    return (
        f"the rule {rule!r} could never match. A rule is the words of one command, such as `git diff *`, "
        "with closed quotes and none of ; & | < > ` $ ( ) or a line break"
    )


def matching_rule(command: str, rules: Iterable[str]) -> str | None:
    """Finds the first rule that allows the command."""
    words = words_of(command)
    return next((rule for rule in rules if words and _fits(words, words_of(rule) or [])), None)


def is_same_command(one: str, other: str) -> bool:
    """Says whether the two differ at most in spacing and in quotes that make no difference."""
    words = words_of(one)
    if words is None or words != words_of(other):
        return one == other
    return not _EXPANDS.search(one) or _spelling(one) == _spelling(other)


def _spelling(command: str) -> tuple[list[str], list[str]]:
    return _QUOTED.findall(command), _QUOTED.sub("\0", command).split()


def _fits(words: list[str], patterns: list[str]) -> bool:
    if patterns[-1:] == ["*"]:
        patterns = patterns[:-1]
        words = words[: len(patterns)]
    return len(words) == len(patterns) and all(map(_word_fits, words, patterns))


def _word_fits(word: str, pattern: str) -> bool:
    if pattern in (word, "*"):
        return True
    # `tests/*` does not stand for `tests/../setup.py`. Only `*` is special.
    return ".." not in word and fnmatchcase(word, re.sub(r"[?\[]", r"[\g<0>]", pattern))
