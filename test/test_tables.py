import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_page_of_tables_holds_the_recorded_tables(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    from tables import TABLES, recorded, render

    page = (ROOT / "docs/tables.md").read_text(encoding="utf-8")
    assert [name for name, table in TABLES.items() if render(table, recorded) not in page] == []


def test_a_table_is_trained_once_and_set_beside_the_papers(benchmark_graph, tmp_path):
    benchmark_graph("umls")  # or skip
    line = [sys.executable, ROOT / "benchmarks/tables.py", "reade-1-umls", "--quick"]
    line += ["--match", "complex|best"]

    def table():
        text = subprocess.check_output(line, cwd=tmp_path, encoding="utf-8")
        return text, {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.safetensors")}

    text, files = table()
    assert table() == (text, files) and files
    row = next(x for x in text.splitlines() if x.startswith("| ComplEx")).split(" | ")
    ours, theirs = (float(x.strip("()")) for x in row[1].split())
    assert "| ConvE, not run | (.990) | (1.00) |" in text
    assert theirs == 0.967 and abs(float(row[4].replace("−", "-")) - (ours - theirs)) < 0.0011
