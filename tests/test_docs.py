"""The docs' examples run, and their tables match the code."""

import re
import shlex
from pathlib import Path

import pytest

from muzero import make_config
from muzero.cli import main, parse
from muzero.config.files import flatten, read_overrides
from muzero.config.schema import Config

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(language):
    pattern = re.compile(rf"^```{language}\n(.*?)^```", re.DOTALL | re.MULTILINE)
    found = [
        (page.name, code) for page in PAGES for code in pattern.findall(page.read_text("utf-8"))
    ]
    return [pytest.param(code, id=name) for name, code in found]


@pytest.mark.parametrize("code", blocks("python"))
def test_python_examples_run(code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(code, {})


@pytest.mark.parametrize("transcript", blocks("console"))
def test_transcripts_are_what_the_command_prints(transcript, capsys):
    command, _, output = transcript.partition("\n")
    assert main(shlex.split(command.removeprefix("$ muzero"))) == 0
    assert capsys.readouterr().out.split() == output.split()


@pytest.mark.parametrize("script", blocks("bash"))
def test_commands_that_are_too_long_to_run_have_valid_options_and_settings(script):
    for command in re.findall(r"^ *(?:srun )?muzero (.*)", script, re.MULTILINE):
        name, arguments = parse(shlex.split(command, comments=True))
        if name in ("train", "compare"):
            assert make_config(arguments.target, arguments.overrides).env


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_reference_lists_every_key_with_its_default():
    text = (ROOT / "docs/configuration.md").read_text("utf-8")
    listed = read_overrides(map("=".join, re.findall(r"^\| `(\S+)` \| `(\S+)`", text, re.M)))
    assert listed == flatten(Config().model_dump(mode="json"))
