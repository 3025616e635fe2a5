"""Every ``iurs`` command in a console block of the docs works, in the order given."""

import re
import shlex
from pathlib import Path

import pytest

from iurs.cli import _application, main

DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.parametrize("page", ["tutorial.md", "command-line.md"])
def test_a_page_of_commands(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    commands = re.findall(r"^\$ (.*)", (DOCS / page).read_text("utf-8"), re.MULTILINE)
    assert commands
    for command in commands:
        program, *arguments = shlex.split(command)
        if program == "cd":
            monkeypatch.chdir(*arguments)
        else:
            assert (program, main(arguments)) == ("iurs", 0), command
            assert "warning" not in capsys.readouterr().err, command


def test_every_option_is_documented(capsys):
    page = (DOCS / "command-line.md").read_text("utf-8")
    for command in _application().registered_commands:
        main([command.callback.__name__, "--help"])
        options = set(re.findall(r"--[a-z][a-z-]+[a-z]", capsys.readouterr().out))
        assert {option for option in options if option not in page} == set()
