"""The rules that every command shares."""

import re


def test_version(flyc):
    assert re.fullmatch(r"flyc \d+\.\d+\.\d+\n", flyc("--version").stdout)


def test_no_command_shows_the_help_as_wrong_usage(flyc):
    assert "Usage: flyc" in flyc(status=2).stderr


def test_an_unknown_command_or_option_is_wrong_usage(flyc):
    assert "unknown command 'frobnicate'" in flyc("frobnicate", status=2).stderr
    assert "did you mean '--version'" in flyc("--verison", status=2).stderr
