"""Suggestions for a misspelt name."""

from collections.abc import Iterable
from difflib import get_close_matches


def nearest(name: str, known: Iterable[str]) -> str | None:
    """The known name that is spelled most like this one, or None if none is near."""
    folded = {candidate.casefold(): candidate for candidate in known}
    matches = get_close_matches(name.casefold(), folded, n=1, cutoff=0.5)
    return folded[matches[0]] if matches else None


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, with a space before it. Empty if none is near."""
    match = nearest(name, known)
    return "" if match is None else f" Did you mean {match!r}?"
