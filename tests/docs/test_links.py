import os
from urllib.parse import unquote, urlsplit

import pytest

from tests.docs.manual import PAGES, anchors, links
from tests.needs import ROOT


def leads_to(page, link):
    path = unquote(urlsplit(link).path)
    return os.path.relpath((ROOT / page).parent / path, ROOT) if path else page


def resolves(page, link):
    target, anchor = leads_to(page, link), urlsplit(link).fragment
    there = not target.startswith("..") and (ROOT / target).exists()
    return there and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES)
def test_relative_links_and_their_anchors_resolve(page):
    relative = [link for link in links(page) if not urlsplit(link).scheme]
    assert [link for link in relative if not resolves(page, link)] == []


def test_the_readme_leads_to_every_page():
    reached = {leads_to("README.md", link) for link in links("README.md")}
    assert set(PAGES) - reached - {"README.md"} == set()
