"""The rules that every command shares."""

import re


def test_version(flyc):
    assert re.fullmatch(r"flyc \d+\.\d+\.\d+\n", flyc("--version").stdout)


def test_no_command_shows_the_help_as_wrong_usage(flyc):
    assert "Usage: flyc" in flyc(status=2).stderr


def test_an_unknown_command_or_option_is_wrong_usage(flyc):
    assert "unknown command 'frobnicate'" in flyc("frobnicate", status=2).stderr
    assert "did you mean '--version'" in flyc("--verison", status=2).stderr
    assert "did you mean 'run'" in flyc("rnu", status=2).stderr
    assert "did you mean '--json'" in flyc("list", "--jsno", status=2).stderr
    assert "unexpected argument 'extra'" in flyc("doctor", "extra", status=2).stderr


def test_every_command_has_help_and_json(flyc):
    names = re.findall(r"^  (\w+) ", flyc("--help").stdout.split("Commands:")[1], re.MULTILINE)
    assert {"list", "run", "doctor"} <= set(names)
    for name in names:
        text = flyc(name, "--help").stdout
        assert f"Usage: flyc {name}" in text
        assert "--json" in text
