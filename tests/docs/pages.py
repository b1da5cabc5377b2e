"""The project's Markdown pages, parsed as GitHub parses them."""

import collections
import functools
import itertools
import re
import types

import pytest
from markdown_it import MarkdownIt

from support import ROOT

PATTERNS = ["*.md", "docs/**/*.md", "examples/**/*.md", "plugins/*/docs/*.md"]
PAGES = sorted(page for pattern in PATTERNS for page in ROOT.glob(pattern))

parametrize_pages = pytest.mark.parametrize(
    "page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix()
)


@functools.cache
def parse_page(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def list_inline_tokens(page, *token_types):
    children = (child for token in parse_page(page) for child in token.children or ())
    return [child for child in children if child.type in token_types]


def list_code_blocks(page, language):
    fences = (token for token in parse_page(page) if token.type == "fence")
    return [token.content for token in fences if token.info == language]


def execute_samples(page, marker, **names):
    """Return a module for each Python block that contains `marker`, with the globals `names`."""
    modules = []
    for index, sample in enumerate(list_code_blocks(page, "python")):
        if marker in sample:
            modules.append(module := types.ModuleType(f"sample_{index}"))
            vars(module).update(names)
            exec(sample, vars(module))
    return modules


@functools.cache
def list_anchors(page):
    """Return the fragment of each heading. GitHub numbers the repeats of one."""
    tokens, counts, anchors = parse_page(page), collections.Counter(), []
    for token, title in itertools.pairwise(tokens):
        if token.type == "heading_open":
            text = "".join(child.content for child in title.children)
            slug = re.sub(r"[^\w\- ]", "", text.lower()).replace(" ", "-")
            anchors.append(f"{slug}-{counts[slug]}" if counts[slug] else slug)
            counts[slug] += 1
    return anchors
