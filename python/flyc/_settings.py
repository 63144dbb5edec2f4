"""Tells a kernel's settings from the options of the function that takes both."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from . import _tensors
from ._runtime import UsageError

Strings = str | Iterable[str]
"""A lone string is one item."""


def as_settings(values: Mapping[str, Any]) -> dict[str, str]:
    return {name: _tensors.dtype_name(value) for name, value in values.items()}


def as_strings(option: str, value: Strings) -> tuple[str, ...]:
    if isinstance(value, str):
        return (value,)
    if not isinstance(value, Iterable):
        raise UsageError(f"the option {option} takes strings, not {value!r}; {_advice(option)}")
    return tuple(value)


def settings_from(
    settings: Mapping[str, Any] | None, keywords: Mapping[str, Any]
) -> Mapping[str, Any]:
    """They come in the mapping or as the keywords that are no option, never in both ways."""
    if settings is None:
        return keywords
    if not isinstance(settings, Mapping):
        raise UsageError(f"settings takes a mapping, not {settings!r}; {_advice('settings')}")
    for name in keywords:
        raise UsageError(f"with settings=, every keyword must be an option; {_advice(name)}")
    return settings


def refuse_clashes(kernel: str, names: Collection[str], options: Iterable[str]) -> None:
    """For a call with no `settings=`, where a keyword among the kernel's `names` is ambiguous."""
    for option in options:
        if option in names:
            raise UsageError(
                f"{option} is both an option and a setting of {kernel}; {_advice(option)}, "
                "and with settings=, even empty, the keyword is the option"
            )


def _advice(name: str) -> str:
    return f"a kernel's own {name} goes in settings={{{name!r}: ...}}"
