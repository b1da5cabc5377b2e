"""Every relative link of the manual leads to a file, and to a heading if it has a fragment."""

from urllib.parse import unquote, urlsplit

from docs.pages import PAGES, list_anchors, list_inline_tokens, parametrize_pages

from support import ROOT


def list_links(page):
    """Return the text, the file and the fragment of each relative link and image."""
    tokens = list_inline_tokens(page, "link_open", "image")
    urls = (urlsplit(unquote(token.attrGet("href") or token.attrGet("src"))) for token in tokens)
    return [
        (url.geturl(), (page.parent / url.path).resolve() if url.path else page, url.fragment)
        for url in urls
        if not url.scheme
    ]


def find_broken_links(page):
    return [
        link
        for link, file, fragment in list_links(page)
        if not file.exists() or (fragment and fragment not in list_anchors(file))
    ]


@parametrize_pages
def test_links_resolve(page):
    assert find_broken_links(page) == []


def test_missing_files_and_headings_are_detected(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# `dlx.run`, ε\n# A\n# A\n"
        "[1](#dlxrun-ε) [2](page.md#a-1) [3](#a-2) ![4](absent.png) `[5](code.md)`"
    )

    assert find_broken_links(page) == ["#a-2", "absent.png"]


def test_every_page_of_the_manual_is_reachable_from_the_readme():
    pages = {page.resolve() for page in PAGES}
    reached, pending = set(), [(ROOT / "README.md").resolve()]
    while pending:
        reached.add(page := pending.pop())
        pending += ({file for _, file, _ in list_links(page)} & pages) - reached

    assert [page for page in pages - reached if page.parent.name == "docs"] == []
