import importlib
import re
import shlex
from pathlib import Path

import pytest

from docs.reference import generated
from yolov5_dist.cli.flags import read_flags
from yolov5_dist.cli.main import COMMANDS

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def test_the_reference_is_current():
    for path, text in generated().items():
        assert path.read_text(encoding="utf-8") == text, "run `make reference`"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_commands_have_real_flags(page):
    text = page.read_text(encoding="utf-8").replace("\\\n", " ")
    assert [
        link for link in re.findall(r"\]\((?!http|#)([^)#]+)", text) if not (page.parent / link).exists()
    ] == []
    for line in re.findall(r"^(?:\w+=\S+ )*yolov5-dist (.+)$", text, re.MULTILINE):
        name, *arguments = shlex.split(line, comments=True)
        read_flags(
            importlib.import_module(f"yolov5_dist.cli.{name}").SETTINGS, arguments, name, COMMANDS[name]
        )
