"""The manual's links and source paths exist, and the README names every page."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
README = ROOT / "README.md"
PAGES = sorted(ROOT.glob("docs/**/*.md"))
FOLDERS = "benchmarks|cluster|configs|docs|examples|gateway|grafana|shard|tests|worldshard|.ci"

each_page = pytest.mark.parametrize("page", [README, *PAGES], ids=lambda page: page.name)


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.M | re.S)


def links(page):
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#\s]*)#?([^)\s]*)\)", prose(page)):
        yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    headings = re.findall("^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings}


@each_page
def test_links_lead_somewhere(page):
    broken = [
        f"{target}#{anchor}"
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


@each_page
def test_source_paths_exist(page):
    """A path counts if it is in backticks and starts at the root. It may be a glob."""
    paths = re.findall(rf"`((?:{FOLDERS})/[^`\s]*)`", prose(page))
    assert [path for path in paths if not any(ROOT.glob(path))] == []


@each_page
def test_modules_to_run_exist(page):
    modules = re.findall(rf"python\s+-m\s+((?:{FOLDERS})[\w.]*)", page.read_text("utf-8"))
    paths = [module.replace(".", "/") for module in modules]
    assert [
        path
        for path in paths
        if not (ROOT / f"{path}.py").exists() and not (ROOT / path / "__main__.py").exists()
    ] == []


def test_the_readme_names_every_page():
    assert set(PAGES) <= {target for target, _ in links(README)}
