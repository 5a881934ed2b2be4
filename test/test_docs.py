import os
import re
import runpy
from pathlib import Path

import pytest

import kgc_pyg

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
LAYERS = ["data", "datasets", "transforms", "nn", "evaluation", "training"]
LAYERS += ["evidence", "run", "plot", "cli"]


def snippets(page):
    return re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.fixture
def few_steps(monkeypatch, tmp_path):
    """The settings that every `train` gets."""
    small = {"steps": 2, "validation_triples": 5}

    def train(*args, max_minutes=None, settings=None, **options):
        return full(*args, settings={**(settings or {}), **small}, **options)

    full = kgc_pyg.train
    monkeypatch.setattr(kgc_pyg, "train", train, raising=False)
    monkeypatch.chdir(tmp_path)
    return small


@pytest.mark.parametrize("page", list(filter(snippets, PAGES)), ids=lambda page: page.name)
def test_a_pages_snippets_run_and_print(page, few_steps, demo, capsys):
    facts = kgc_pyg.Run(None, demo, {}).vocabulary.frame(demo.rows("all"))
    facts.to_csv("facts.csv", index=False)
    exec("\n".join(snippets(page)), {"__name__": "snippet"})
    assert capsys.readouterr().out.strip()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\(([^)#]+)", page.read_text(encoding="utf-8"))
    assert [x for x in targets if not os.path.exists(page.parent / x)] == []


def test_every_setting_is_documented():
    text = (ROOT / "docs/training.md").read_text(encoding="utf-8")
    assert [key for key in kgc_pyg.training.Recipe().flat() if f"`{key}`" not in text] == []


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/[or][pe]*.py")), ids=lambda x: x.stem)
def test_a_data_sets_example_runs(path, few_steps, benchmark_graph, capsys):
    benchmark_graph("umls")  # or skip
    few_steps["hidden_channels"] = 8
    runpy.run_path(str(path))
    assert "'mrr'" in capsys.readouterr().out


def test_the_example_of_an_own_model_learns():
    assert runpy.run_path(str(ROOT / "examples/own_model.py"))["metrics"]["mrr"] > 0.5


@pytest.mark.parametrize("package", ["", *LAYERS[:-4], "plot"])
def test_every_public_name_is_in_the_reference(package):
    text = (ROOT / "docs/api.md").read_text(encoding="utf-8")
    names = (getattr(kgc_pyg, package) if package else kgc_pyg).__all__
    names = names if package else [*names, *(x for x in vars(kgc_pyg.Run) if x[0] != "_")]
    assert [name for name in names if not re.search(rf"[`.]{name}[`(]", text)] == []


@pytest.mark.parametrize("package", LAYERS)
def test_imports_point_one_way(package):
    source = "".join(x.read_text("utf-8") for x in (ROOT / "kgc_pyg" / package).rglob("*.py"))
    used = set(re.findall(r"(?:from|import) kgc_pyg\.(\w+)", source))
    assert used <= {"compiled", "errors", "text", *LAYERS[: LAYERS.index(package) + 1]}
