"""The README and the manual: generated references, examples and links."""

import doctest
import importlib
import re

import pytest

import kgstore
from scripts.manual.api_reference import render_api_reference
from scripts.manual.cli_reference import render_cli_reference
from scripts.manual.examples import CODE_BLOCK, PAGES, PROMPT, ROOT, create_demo_store, run_page
from tests.support.helpers import write_file

PAGES_WITH_EXAMPLES = [page for page in PAGES if re.search("```(console|python)", page.read_text())]
DOCTEST_MODULES = sorted(
    {getattr(kgstore, name).__module__ for name in kgstore.__all__}
    - {"kgstore.store", "kgstore.errors"}
    | {"kgstore.parameters", "kgstore.resolution.literals"}
)
NUMBER = re.compile(r"\d[\d.,e-]*")


@pytest.fixture(scope="module")
def demo_store(tmp_path_factory):
    return create_demo_store(tmp_path_factory.mktemp("demo"))


def mask_learned_output(text):
    """Keep only the first line of each command's learned output, and none of its numbers."""

    def mask_block(block):
        if not block["learned"]:
            return block[0]
        transcripts = [part.splitlines() for part in block["body"].split(PROMPT)[1:]]
        return "\n".join(
            f"{command}\n{' '.join(NUMBER.sub('N', first_line).split())}"
            for command, first_line, *_ in transcripts
        )

    return CODE_BLOCK.sub(mask_block, text)


def list_anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize(
    ("name", "render"), [("commands.md", render_cli_reference), ("api.md", render_api_reference)]
)
def test_reference_is_current(name, render):
    assert (ROOT / "docs" / name).read_text() == render(), "run `poe docs`"


@pytest.mark.xdist_group("manual")
@pytest.mark.parametrize("page", PAGES_WITH_EXAMPLES, ids=lambda page: page.name)
def test_page_examples_print_the_shown_output(page, tmp_path, demo_store):
    text = page.read_text()
    assert mask_learned_output(run_page(text, tmp_path, demo_store)) == mask_learned_output(text)


def test_cypher_recipes_print_the_shown_output(backend):
    blocks = list(CODE_BLOCK.finditer((ROOT / "docs" / "cypher.md").read_text()))
    facts, replies = (
        write_file(block["title"], block["body"]) for block in blocks if block["title"]
    )
    backend.run_json("import", facts)
    backend.run_json("replay", replies)
    queries = [block["body"] for block in blocks if block["language"] == "cypher"]
    outputs = [block["body"] for block in blocks if block["language"] == "text"]
    assert len(queries) > 4
    for query, expected in zip(queries, outputs, strict=True):
        if backend.graph or "reduce(" not in query:
            assert backend.run("cypher", query).stdout == expected


def test_links_have_targets():
    links = [
        (page, target, anchor)
        for page in PAGES
        for target, anchor in re.findall(r"\]\((?!https:)([^)#\s]*)#?([^)\s]*)\)", page.read_text())
    ]
    broken = []
    for page, target, anchor in links:
        path = page.parent / target if target else page
        if not path.exists() or (anchor and anchor not in list_anchors(path)):
            broken.append(f"{page.name}: {target}#{anchor}")
    assert (len(links) > 100, broken) == (True, [])


def test_architecture_names_existing_files():
    names = re.findall(
        r"`([\w/]+\.(?:py|cypher))`", (ROOT / "docs" / "architecture.md").read_text()
    )
    missing = [
        name for name in names if not ((ROOT / "kgstore" / name).exists() or (ROOT / name).exists())
    ]
    assert (len(names) > 20, missing) == (True, [])


@pytest.mark.parametrize("module", DOCTEST_MODULES)
def test_docstring_examples_pass(module):
    failed, attempted = doctest.testmod(importlib.import_module(module))
    assert (failed, attempted > 0) == (0, True)
