"""The README and the pages under docs/, read as Markdown."""

import re
from functools import cache
from itertools import pairwise

from markdown_it import MarkdownIt

from tests.needs import ROOT

PAGES = ["README.md", *sorted(f"docs/{page.name}" for page in ROOT.glob("docs/*.md"))]


@cache
def _tokens(page):
    return MarkdownIt().enable("table").parse((ROOT / page).read_text(encoding="utf-8"))


def _inline(page):
    return [child for token in _tokens(page) for child in token.children or []]


def blocks(page, *languages):
    return [t.content for t in _tokens(page) if t.type == "fence" and t.info in languages]


def code_spans(page):
    return [token.content for token in _inline(page) if token.type == "code_inline"]


def links(page):
    targets = (token.attrs.get("href") or token.attrs.get("src") for token in _inline(page))
    return [target for target in targets if target]


def anchors(page):
    """As GitHub makes them from the headings."""
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings(page)}


def first_column(page, heading):
    """The code spans in the first cell of each row of the tables under a heading."""
    spans, under, tokens = [], None, _tokens(page)
    for index, token in enumerate(tokens):
        if token.type == "heading_open":
            under = tokens[index + 1].content
        elif token.type == "tr_open" and under == heading and tokens[index + 1].type == "td_open":
            spans += [c.content for c in tokens[index + 2].children if c.type == "code_inline"]
    return spans


def headings(page):
    return [text.content for mark, text in pairwise(_tokens(page)) if mark.type == "heading_open"]
