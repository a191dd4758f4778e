from base64 import b64decode
from dataclasses import replace
from html.parser import HTMLParser
from xml.etree import ElementTree

import matplotlib.pyplot as plt
import numpy as np
import pytest

from sc_metrics import pl

from results import MARKUP_NAMES, from_scores, random_evaluation


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.addresses, self.text = set(), [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_the_page_stands_alone_with_findings_first_and_names_as_text(tmp_path, diagnosis):
    result = random_evaluation([*MARKUP_NAMES, "細胞"])
    pl.report(result, tmp_path / "report.html", diagnoses=[diagnosis], verdict=result.check("=1+1:bras>=1"))
    page = Page(tmp_path / "report.html")
    assert not page.tags & {"script", "link", "iframe"}
    assert all(name in page.text for name in MARKUP_NAMES)
    order = ["Failed 1 of 1", "has the highest total", result.findings[0], "In X_emb:", "Scores", "left out labels"]
    assert sorted(order, key=page.text.index) == order
    assert len(page.addresses) == 5
    for address in page.addresses:
        image = ElementTree.fromstring(b64decode(address.removeprefix("data:image/svg+xml;base64,"), validate=True))
        assert set(MARKUP_NAMES[1:]) <= {element.text for element in image.iter()}
    assert not plt.get_fignums()


CLEAR = random_evaluation(["a", "b"])
TIED = replace(CLEAR, differences=CLEAR.differences.assign(low=-1.0, high=1.0))


@pytest.mark.parametrize(
    ("result", "headline"),
    [
        (from_scores({"a": {"bras": np.nan}}), "There is no total to rank by."),
        (from_scores({"a": {"ilisi": 0.5}}), "a scores 0.500 in ilisi."),
        (from_scores({"a": {"bras": 0.5}, "b": {"bras": 0.6}}), "b has the highest bras, 0.600. Run with uncertainty"),
        (CLEAR, "beyond the 95% interval"),
        (TIED, "but is tied with"),
    ],
)
def test_the_headline_claims_only_what_is_known(tmp_path, result, headline):
    pl.report(replace(result, sweeps=None), tmp_path / "report.html")
    assert headline in Page(tmp_path / "report.html").text


def test_the_same_result_gives_the_same_page_in_any_style(tmp_path):
    result = from_scores({"a": {"bras": 0.5}})
    pl.report(result, tmp_path / "one.html")
    with plt.style.context("dark_background"):
        pl.report(result, tmp_path / "other.html")
    assert (tmp_path / "one.html").read_bytes() == (tmp_path / "other.html").read_bytes()
