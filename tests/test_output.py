import csv
import io
import json
import os
import pickle
import re
import shutil
import subprocess
from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt
from pytest import approx
from rich.cells import cell_len
from support import DATA, HALD, PENGUINS, SMSA, process

import stepsel

RUNS = {
    "describe": ["describe", PENGUINS],
    "corr": ["corr", SMSA, "-t", "Mortality"],
    "fit": ["fit", PENGUINS, "-t", "body_mass_g", "--diagnostics", "--holdout", "0.3", "--require", "r2>0"],
    "backward": ["backward", SMSA, "-t", "Mortality", "--criterion", "aicc", "--details", "--no-intercept"],
    "forward": ["forward", HALD, "-t", "y", "--sle", "1e-9", "--no-intercept", "--diagnostics", "--robust", "hc3"],
    "stepwise": ["stepwise", PENGUINS, "-t", "body_mass_g", "--interactions", "--cv", "3"],
    "allsubsets": ["allsubsets", SMSA, "-t", "Mortality", "--best", "2"],
    "top": ["allsubsets", HALD, "-t", "y", "--top", "3"],
    "compare": ["compare", HALD, "-t", "y", "--cv", "3"],
    "stability": ["stability", HALD, "-t", "y", "--resamples", "20"],
    "check": ["check", DATA / "report_v1.json", PENGUINS],
}
ODD_NAMES = ["mass [kg]", "rate [/s] :smile:", "=1+1|*x*", "<b>$a_$</b>&amp;\x1b[2J"]
NUMBER = r"-?\d+\.\d+(?:e[-+]\d+)?"


class Page(HTMLParser):
    """The tags of a page, and its text outside plots, styles and the footer."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.texts, self.links, self._hidden = set(), [], [], 0
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name.endswith(("href", "src"))]
        self._hidden += tag in ("figure", "style", "footer")

    def handle_endtag(self, tag):
        self._hidden -= tag in ("figure", "style", "footer")

    def handle_data(self, data):
        self.texts += [] if self._hidden else [data]


@pytest.fixture
def odd(clean, write):
    return write(clean.rename(columns=dict(zip(["a", "b", "c", "group"], ODD_NAMES, strict=True))))


@pytest.mark.parametrize("name", RUNS)
def test_every_format_shows_the_same_numbers(run, report, tmp_path, name):
    paths = {extension: tmp_path / f"out.{extension}" for extension in ("txt", "md", "html", "csv")}
    found = report(*RUNS[name], *(word for path in paths.values() for word in ("-o", path)))
    text, markdown, html, table = (path.read_text() for path in paths.values())
    assert text == run(*RUNS[name]).stdout
    assert max(map(cell_len, text.splitlines())) <= 80

    page = Page(html.partition("<h2>Methods</h2>")[0])  # only what is handed over ends in a methods paragraph
    numbers = set(re.findall(NUMBER, re.sub(r".* [│└].*", "", text)))
    assert (
        numbers
        == set(re.findall(NUMBER, re.sub(r".* [│└].*", "", markdown.partition("## Methods")[0])))
        == set(re.findall(NUMBER, " ".join(page.texts)))
    )
    page = Page(html)
    assert all(link.startswith(("#", "data:")) for link in page.links)
    assert "script" not in page.tags
    assert "sample_data" not in html + json.dumps(found)
    assert ("svg" in page.tags) == (name not in ("describe", "check"))
    if "model" in found:
        assert f"{found['model']['fit']['r2']:.4f}" in numbers
    exact = set(re.findall(NUMBER, table))
    assert exact <= set(re.findall(NUMBER, json.dumps(found)))
    assert len(table.splitlines()) > 1 or name == "forward"


@pytest.mark.parametrize("columns", [40, 60, 200])
def test_narrow_terminals_split_tables_and_cut_nothing(run, clean, write, columns):
    path = write(clean.rename(columns={"a": "a_very_long_name_" * 6, "b": "평균 연령"}).assign(c=clean.c * 1e9))
    text, full = (run("fit", path, "-t", "y", columns=width).stdout for width in (columns, 500))
    assert max(map(cell_len, text.splitlines())) <= columns
    assert sorted(re.findall(NUMBER, text)) == sorted(re.findall(NUMBER, full))
    assert "…" not in text


def test_names_stay_text_in_a_terminal(run, odd):
    text = run("fit", odd, "-t", "y", columns=200).stdout
    assert all(name.replace("\x1b", r"\x1b") in text for name in ODD_NAMES)
    assert "\x1b" not in text + run("fit", odd, "-t", "nope").stderr


@pytest.mark.parametrize("format", ["html", "markdown"])
def test_names_stay_text_in_a_page(run, odd, format):
    text = run("fit", odd, "-t", "y", "--format", format).stdout
    page = Page(text if format == "html" else MarkdownIt("commonmark").enable("table").render(text))
    assert set(ODD_NAMES[:3]) <= {cell.replace("\u2060", "") for cell in page.texts}
    assert r"<b>$a_$</b>&amp;\x1b[2J[north]" in page.texts
    assert not page.tags & {"b", "em", "a"}


def test_names_stay_text_in_a_spreadsheet(run, odd):
    rows = list(csv.DictReader(io.StringIO(run("fit", odd, "-t", "y", "--format", "csv").stdout)))
    assert rows[3]["name"] == "'=1+1|*x*"
    assert float(rows[0]["estimate"]) == approx(stepsel.fit(odd, target="y").coefficients.estimate[0], rel=0, abs=0)


def test_colour_follows_no_color(monkeypatch):
    monkeypatch.delenv("NO_COLOR", raising=False)
    coloured, plain = (
        process("corr", HALD, env=os.environ | {"FORCE_COLOR": "1", "TERM": "xterm-256color", **extra}).stdout
        for extra in ({}, {"NO_COLOR": "1"})
    )
    assert b"48;" in coloured
    assert not re.search(rb"\x1b\[[0-9;]*[34][0-8]", plain)


def test_a_result_is_at_home_in_python():
    result = stepsel.stepwise(HALD, target="y", sle=0.15)
    assert result.steps.term.tolist() == result.table().term.tolist() == ["x4", "x1", "x2", "x4"]
    for name in result.tables:
        assert ",".join(result.table(name).columns) == result.render("csv", name).splitlines()[0]
    assert result.to_dict() == json.loads(result.render("json"))
    assert "52.577" in repr(result)
    assert "52.577" in " ".join(Page(result._repr_html_()).texts)
    assert pickle.loads(pickle.dumps(result)).terms == ["x1", "x2"]
    with pytest.raises(AttributeError):
        _ = result.subsets
    with pytest.raises(stepsel.UsageError, match="no option 'slee'"):
        stepsel.stepwise(HALD, target="y", slee=0.1)


BROWSER = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)


@pytest.mark.skipif(BROWSER is None, reason="needs Chromium on PATH")
def test_the_page_in_a_real_browser(clean, tmp_path):
    frame = clean.rename(columns={"a": "평균연령", "b": "<img src=x onerror=alert(1)>"})
    html = stepsel.stepwise(frame, target="y").render("html")
    # The page forbids scripts, so the probe goes into a copy without that policy.
    probe = """<script>
    const label = [...document.querySelectorAll("svg text")].find(text => text.textContent == "평균연령");
    document.title = JSON.stringify({
      plots: [...document.querySelectorAll("svg")].filter(plot => plot.getBoundingClientRect().height > 100).length,
      korean: label.getBBox().width > 10, images: document.images.length,
      overflows: document.documentElement.scrollWidth > innerWidth,
    })</script>"""
    (path := tmp_path / "page.html").write_text(re.sub("<meta http-equiv.*", "", html) + probe)
    flags = (
        "--headless --disable-gpu --no-first-run --disable-background-networking --disable-component-update --dump-dom"
    )
    as_root = ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [BROWSER, *flags.split(), *as_root, f"--user-data-dir={tmp_path / 'profile'}", path.as_uri()]
    shown = subprocess.run(command, capture_output=True, text=True, timeout=90).stdout
    assert json.loads(re.search("<title>(.*?)</title>", shown)[1]) == {
        "plots": 3,
        "korean": True,
        "images": 0,
        "overflows": False,
    }
