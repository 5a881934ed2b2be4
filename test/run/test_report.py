import json
import os
import shutil
import subprocess
from html.parser import HTMLParser
from pathlib import Path

import pytest
from typer.testing import CliRunner

import kgc_pyg
from kgc_pyg import InputError
from kgc_pyg.cli import app
from kgc_pyg.run.answering.calibration import MISSING_FACT
from kgc_pyg.run.report import write_report

FIXTURES = Path(__file__).parents[1] / "fixtures"
MARKUP = "<script>document.title='ran'</script><img src=fetched.png>\"'&amp;{{7*7}}"
RELATION = '</style></title><link rel="stylesheet" href="fetched.css">'


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.addresses, self.texts, self.section = set(), [], {}, "top"
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.addresses += [x for key, x in attributes if key in ("src", "href")]
        self.section = dict(attributes)["id"] if tag == "section" else self.section

    def handle_data(self, data):
        self.texts[self.section] = self.texts.get(self.section, "") + data

    def __getitem__(self, section):
        return " ".join(self.texts[section].split())


def page_of(run, folder, **options):
    return Page(write_report(run, folder / "report.html", **options).read_text("utf-8"))


@pytest.fixture(scope="module")
def odd(tmp_path_factory):
    """A run whose every name looks like markup, and its report. Two people have a wrong city."""
    folder, rows = tmp_path_factory.mktemp("private"), ["head\trelation\ttail"]
    for i in range(90):
        person, firm, city = f"{MARKUP}\u202ep{i}", f"{MARKUP}f{i % 6}", f"{MARKUP}c{i % 6}"
        rows += [f"{person}\t{RELATION}\t{firm}", f"{firm}\tbased in\t{city}"]
        if i >= 4:
            rows.append(f"{person}\tlives in\t{city if i < 88 else f'{MARKUP}c0'}")
    (folder / "facts.tsv").write_text("\n".join(rows), "utf-8")
    run = kgc_pyg.train(folder / "facts.tsv", "rules", progress=False)
    return run, write_report(run, folder / "report.html", 5)


def test_the_page_says_what_the_run_says(odd):
    run, path = odd
    html = path.read_text("utf-8")
    page, test = Page(html), run.metrics["test"]
    assert f"{test['hits@1']:.0%} of test questions answered at the first try" in page["top"]
    assert f"Guessing gets {run.record['baseline']['test']['hits@1']:.0%}" in page["top"]
    assert f"{test['triples']} facts were kept back" in page["accuracy"]
    assert MISSING_FACT in page["suggestions"]
    for row in run.discover(k=5).itertuples():
        line = f"{row.head} {row.relation} {row.tail}"
        assert line.replace("\u202e", r"\u202e") in page["suggestions"]
    assert rf"Likelier: {MARKUP}\u202ep89 lives in {MARKUP}c5" in page["doubts"]
    assert f"lives in(X, Y) ← {RELATION}(X, A), based in(A, Y)" in page["rules"]
    assert "facts.tsv" in page["read"] and path.parent.name not in html
    assert "\u202e" not in html and not page.tags & {"script", "img"}


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_a_browser_shows_names_as_text_and_fetches_nothing(odd, tmp_path):
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync dump-dom enable-logging=stderr"
    flags += " no-sandbox" if hasattr(os, "geteuid") and os.geteuid() == 0 else ""
    line = [shutil.which("chromium"), *(f"--{x}" for x in flags.split())]
    line += [f"--user-data-dir={tmp_path}", odd[1].as_uri()]
    result = subprocess.run(line, capture_output=True, check=True, timeout=120, encoding="utf-8")
    page = Page(result.stdout)
    assert MARKUP in page["suggestions"] and RELATION in page["accuracy"]
    assert "What is missing, and what looks wrong: facts.tsv" in page["top"]
    assert not page.tags & {"script", "img"}
    assert all(x.startswith("#") or x == "data:," for x in page.addresses)
    # The page's policy forbids every fetch, and the browser reports each attempt.
    assert "default-src 'none'" in result.stdout
    assert ":CONSOLE" not in result.stderr


def test_a_graph_too_large_to_search_names_what_was_left_out(odd, tmp_path, monkeypatch):
    run = odd[0]
    monkeypatch.setattr("kgc_pyg.evidence.gaps.MAX_PAIRS", 20 * run.graph.num_nodes)
    text = page_of(run, tmp_path, audit=False)["suggestions"]
    assert "Relations left out (2):" in text and "lives in" in text and RELATION in text


@pytest.mark.parametrize("size", [1, 12])
def test_a_tiny_run_with_no_evidence_and_nothing_held_out(size, tmp_path):
    graph = kgc_pyg.read([(f"a{i}", "r", f"b{i % 3}") for i in range(size)], holdout=0)
    page = page_of(kgc_pyg.train(graph, "distmult", settings={"steps": 2}), tmp_path)
    assert "Left out. No facts were kept back" in page["accuracy"]
    assert "Left out. An audit needs" in page["doubts"]


def test_an_unfinished_run_says_so_and_leaves_the_test_split_alone(tmp_path):
    page = page_of(kgc_pyg.load(FIXTURES / "format-1-unfinished-optice"), tmp_path, audit=False)
    assert "Training did not finish" in page["top"]
    assert "also helped to choose the model" in page["accuracy"]


def test_a_file_is_replaced_only_if_asked_and_then_whole(odd, tmp_path, monkeypatch):
    odd[0].save(tmp_path / "run")
    (out := tmp_path / "report.html").write_text("mine")
    line = ["report", str(tmp_path / "run"), "--out", str(out), "--no-audit"]
    assert "--overwrite" in str(CliRunner().invoke(app, line).exception)
    with monkeypatch.context() as patch:
        patch.setattr("kgc_pyg.run.report.page.render", lambda _: json.loads(""))
        assert CliRunner().invoke(app, [*line, "--overwrite"]).exception
    assert out.read_text() == "mine"
    CliRunner().invoke(app, [*line, "--overwrite"], catch_exceptions=False)
    assert "were not checked" in Page(out.read_text("utf-8"))["doubts"]
    assert sorted(x.name for x in tmp_path.iterdir()) == ["report.html", "run"]
    with pytest.raises(InputError, match=r"ends in \.html"):
        write_report(odd[0], tmp_path / "run" / "run.json", overwrite=True)
