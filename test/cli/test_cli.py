import csv
import io
import json
import logging
import os
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import fields
from functools import partial
from pathlib import Path

import pandas as pd
import pytest
import torch
import typer

import kgc_pyg
from kgc_pyg.cli import app, main
from kgc_pyg.datasets.demo import family_trees

COMMAND = [sys.executable, "-m", "kgc_pyg"]
SMALL = ["--set", "steps=24", "--set", "hidden_channels=16", "--device", "cpu"]
ALONE = [*SMALL, "--no-evidence"]


@pytest.fixture
def cli(monkeypatch, capsys, tmp_path):
    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["kgc-pyg", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        call.status = stop.value.code
        printed, call.errors = capsys.readouterr()
        return printed

    logger = logging.getLogger("kgc_pyg")
    for name in ("handlers", "propagate", "level"):
        monkeypatch.setattr(logger, name, [] if name == "handlers" else getattr(logger, name))
    monkeypatch.chdir(tmp_path)
    return call


def write_spreadsheet(path, rows):
    with open(path, "w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, delimiter=";").writerows(
            [["Families"], ["Subject", "Predicate", "Object"], *rows]
        )


def test_a_spreadsheets_file_becomes_named_answers_in_three_commands(cli):
    write_spreadsheet("facts.csv", family_trees())
    report = json.loads(cli("inspect", "facts.csv", "--json"))
    assert (report["relations"], report["triples"]) == (8, len(family_trees()))
    trained = json.loads(cli("train", "facts.csv", "--out", "run", "--json", "--set", "steps=100"))
    assert trained["mrr"] > 0.7 and (trained["steps"], trained["start_step"]) == (100, 0)

    ask = (
        "predict",
        "run",
        "--relation",
        "parent of",
        "--tail",
        "Dev Berg",
        "--include-known",
        "-k",
        2,
    )
    answers = json.loads(cli(*ask, "--json"))
    assert {row["head"] for row in answers} == {"Ada Berg", "Ben Berg"}
    assert list(answers[0]) == ["head", "relation", "tail", "score"]
    assert "Ada Berg  parent of  Dev Berg" in cli(*ask)
    evaluated = json.loads(cli("evaluate", "run", "--by", "category", "--json"))
    assert evaluated["mrr"] == trained["mrr"]
    assert "married to" in cli("evaluate", "run", "--by", "relation", "--ties", "random")


def test_files_of_queries_triples_and_candidates(cli, run_folder, run, tmp_path):
    (tmp_path / "queries.csv").write_text("Ada Berg,lives in,\n?,city in,Norway\n")
    (tmp_path / "cities.txt").write_text("Oslo\nKyoto\n")
    options = "--candidates", "cities.txt", "--include-known", "--probability"
    cli("predict", run_folder, "--queries", "queries.csv", *options, "--out", "out.csv")
    rows = list(csv.DictReader(io.StringIO((tmp_path / "out.csv").read_text("utf-8-sig"))))
    assert [row["head"] for row in rows] == ["Ada Berg", "Ada Berg", "Oslo", "Kyoto"]
    scored = json.loads(cli("predict", run_folder, "--triples", "out.csv", "--json"))
    assert [row["known"] for row in scored[2:]] == [True, False]
    assert scored[0]["score"] == pytest.approx(float(rows[0]["score"]), abs=1e-4)
    found = json.loads(cli("predict", run_folder, "--discover", "-k", 3, "--json"))
    assert [row["head"] for row in found] == list(run.discover(k=3)["head"])


def test_calibrate_add_and_export(cli, run, tmp_path):
    run.save("run")
    (tmp_path / "false.csv").write_text("Oslo,city in,Japan\nOslo,parent of,Ada Berg\n")
    result = json.loads(
        cli("calibrate", "run", "--false", "false.csv", "--test-false", "false.csv", "--json")
    )
    assert result["accuracy"] > 0.9 and "2 false" in kgc_pyg.load("run").calibration.condition
    (tmp_path / "new.csv").write_text("Zed,child of,Ada Berg\n")
    assert "Zed" in cli("add", "run", "new.csv", "--out", "run", "--overwrite")
    cli("export", "run", "--out", "vectors")
    assert pd.read_parquet("vectors/entities.parquet")["name"].iloc[-1] == "Zed"


def test_plot_writes_a_picture(cli, run_folder, tmp_path):
    pytest.importorskip("matplotlib")
    cli("plot", run_folder, "phases", "--relation", "married to", "--out", "a.png")
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")


def test_names_stay_text_in_the_terminal_and_in_csv(cli):
    odd = ["=1+1", "[bold]x", "@a", "a;=b", "\x1b[31mred"]
    write_spreadsheet("facts.csv", [("hub", "has", name) for name in odd])
    assert json.loads(cli("train", "facts.csv", "--out", "run", "--json", *SMALL))["mrr"] is None
    ask = "predict", "run", "--head", "hub", "--relation", "has", "--include-known"
    shown = cli(*ask)
    assert "[bold]x" in shown and "\\x1b[31mred" in shown and "\x1b" not in shown
    tails = {row["tail"] for row in csv.DictReader(io.StringIO(cli(*ask, "--format", "csv")))}
    assert {"'=1+1", "'@a", "a;'=b", "[bold]x"} <= tails
    assert {row["tail"] for row in json.loads(cli(*ask, "--json"))} == set(odd)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train", "fb15k237"], "Nearest: 'fb15k-237'"),
        (["train", "demo", "--set", "lr"], "KEY=VALUE"),
        (["train", "demo", "--features", "x.csv"], "needs --model reade"),
        (["inspect", "data/none.csv"], "no file or folder"),
        (["train", "demo", "--seeds", "1;2"], "as in 0,1,2"),
        (["train", "demo", "--seeds", "1,1"], "different seeds"),
        (["predict", "nowhere", "--discover", "--out", "a.ods"], "no .ods format"),
        (["predict", "nowhere", "--discover", "--json", "--out", "a.xlsx"], "would hold json"),
        (["predict", "nowhere", "--discover", "--format", "parquet"], "add --out"),
        (["evaluate", "nowhere"], "no saved run"),
        (["predict", "nowhere", "--relation", "a"], "two of"),
    ],
)
def test_a_mistake_ends_with_a_short_message(cli, arguments, message):
    assert cli(*arguments) == ""
    assert message in cli.status and "\n" not in cli.status


def test_help_imports_no_heavy_library():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], "train", "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert "--max-minutes" in done.stdout
    assert "torch" not in done.stderr and "pandas" not in done.stderr


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "kill"])
def test_a_stopped_process_resumes_to_the_same_weights_under_any_hash_seed_and_locale(
    tmp_path, stop
):
    write_spreadsheet(tmp_path / "facts.csv", [*family_trees(), ("語" * 5000, "lives in", "Oslo")])
    settings = {"steps": 150, "hidden_channels": 32, "patience": 0}
    command = [*COMMAND, "train", "facts.csv", "--out", "run", "--json", "--device", "cpu"]
    command += ["--no-evidence"]
    command += [f"--set={key}={value}" for key, value in settings.items()]

    def options(seed):
        env = {**os.environ, "LC_ALL": "C", "PYTHONHASHSEED": seed}
        return {"env": env, "cwd": tmp_path, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}

    def hear_ctrl_c():  # a shell ignores it for background jobs
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    job = subprocess.Popen(command, preexec_fn=hear_ctrl_c, **options("1"))
    while not (tmp_path / "run/checkpoint.safetensors").exists():
        assert job.poll() is None
        time.sleep(0.005)
    job.send_signal(stop)
    assert b"Traceback" not in job.communicate()[1] and job.returncode != 0

    done = subprocess.run([*command, "--resume"], check=True, **options("2"))
    assert 0 < json.loads(done.stdout)["start_step"] < 150
    whole = kgc_pyg.train(
        tmp_path / "facts.csv", "optice", settings=settings, progress=False, device="cpu"
    )
    resumed = kgc_pyg.load(tmp_path / "run")
    assert resumed.graph.entity_names == whole.graph.entity_names
    assert torch.equal(resumed.model.node_emb.weight, whole.model.node_emb.weight)


def test_tune_train_ensemble_and_compare(cli):
    pytest.importorskip("optuna")
    pytest.importorskip("matplotlib")
    tuned = json.loads(cli("tune", "demo", "--trials", 2, "--out", "my.toml", "--json", *SMALL))
    first = json.loads(cli("train", "demo", "--recipe", "my.toml", "--out", "a", "--json", *ALONE))
    assert first["valid"]["mrr"] == tuned["valid_mrr"]
    cli("train", "demo", "--model", "complex", "--out", "b", *ALONE)
    joined = json.loads(cli("ensemble", "a", "b", "--out", "both", "--json"))
    assert json.loads(cli("evaluate", "both", "--json"))["mrr"] == joined["mrr"]
    assert "weight" in cli("ensemble", "a", "b", "--out", "both", "--overwrite")
    cli("plot", "a", "ablations", "--beside", "b", "--beside", "both", "--out", "runs.svg")
    assert not cli.status and os.path.getsize("runs.svg")


def test_train_and_inspect_say_what_was_read(cli):
    write_spreadsheet("facts.csv", family_trees())
    assert "Predicate" in cli("inspect", "facts.csv")
    cli("train", "facts.csv", *ALONE)
    assert "Predicate" in cli.errors and "'Oslo', 'city in', 'Norway'" in cli.errors


def test_every_command_that_reads_has_every_reading_option():
    commands = typer.main.get_command(app).commands
    wanted = {f"--{field.name.replace('_', '-')}" for field in fields(kgc_pyg.data.Reading)}
    for name in commands.keys() - {"ensemble", "plot", "rules", "audit", "report"}:
        assert wanted <= {flag for option in commands[name].params for flag in option.opts}


def test_the_split_has_a_seed_of_its_own(cli):
    write_spreadsheet("facts.csv", family_trees())
    for name, options in {"a": [], "b": ["--seed", 1], "c": ["--split-seed", 1]}.items():
        cli("train", "facts.csv", "--out", name, *options, *ALONE)
    a, b, c = (kgc_pyg.load(name).graph.test_triples.tolist() for name in "abc")
    assert a == b != c


def test_a_guess_by_frequency_stands_beside_the_model(cli):
    trained = json.loads(cli("train", "demo", "--out", "run", "--json", *ALONE))
    result = json.loads(cli("evaluate", "run", "--by", "relation", "--json"))
    assert trained["baseline"] == result["baseline"] and "baseline" in trained["valid"]
    parts = [x["baseline"]["mrr"] * x["triples"] for x in result["by_relation"].values()]
    assert sum(parts) / result["triples"] == pytest.approx(result["baseline"]["mrr"])
    for shown in (
        cli("evaluate", "run", "--by", "relation"),
        cli("train", "demo", "--by", "relation", *ALONE),
    ):
        assert "guess by frequency" in shown and "guess mrr" in shown


def test_several_seeds_give_a_mean_and_a_standard_deviation(cli):
    result = json.loads(cli("train", "demo", "--seeds", "4,7", "--out", "runs", "--json", *ALONE))
    a, b = (kgc_pyg.load(f"runs/seed-{seed}").metrics["test"]["mrr"] for seed in (4, 7))
    assert a != b and result["mrr"] == pytest.approx((a + b) / 2)
    assert result["std"]["mrr"] == pytest.approx(abs(a - b) / 2**0.5)
    shown = cli("train", "demo", "--seeds", "4,7", "--out", "runs", "--resume", *ALONE)
    assert f"{(a + b) / 2:.4f}" in shown and "standard deviation" in shown
    cli("train", "demo", "--seeds", "1,7", "--out", "runs", *ALONE)
    assert "already holds" in cli.status and not os.path.exists("runs/seed-1")


def test_the_recipe_shows_where_each_setting_came_from(cli):
    rows = json.loads(cli("train", "demo", "--show-recipe", "--json", *ALONE))
    origins = {row["setting"]: row["origin"] for row in rows}
    assert all(origins.values()) and origins["steps"] != origins["lr"]
    cli("train", "demo", "--out", "run", *ALONE)
    assert kgc_pyg.load("run").record["recipe_origins"] == origins
    assert origins["steps"] in cli("train", "demo", "--show-recipe", *ALONE)


@pytest.mark.parametrize(("flags", "evidence"), [([], True), (["--model", "optice"], False)])
def test_the_recipe_that_is_shown_knows_whether_evidence_follows(cli, monkeypatch, flags, evidence):
    table = {"quick": {"steps": {"usual": 4, "reranked": 2}, "hidden_channels": 8}}
    monkeypatch.setattr("kgc_pyg.training.recipes._model_file", lambda _: ("optice.toml", table))
    rows = json.loads(cli("train", "demo", "--show-recipe", "--json", *flags))
    shown = next(row["value"] for row in rows if row["setting"] == "steps")
    job = ["train", "demo", "--out", "run", "--json", "--resume", "--recipe", "auto", *flags]
    assert shown == json.loads(cli(*job))["steps"] == (2 if evidence else 4)
    assert json.loads(cli(*job))["start_step"] == shown


@pytest.mark.parametrize("stored", ["new", "format-1-reade"])
def test_measuring_the_probabilities_changes_nothing(cli, run, tmp_path, stored):
    if stored == "new":
        run.save("run")
    else:
        shutil.copytree(Path(__file__).parents[1] / "fixtures" / stored, "run")
    Path("a.csv").write_text("Oslo,city in,Japan\nOslo,parent of,Ada Berg\n")
    Path("b.csv").write_text("Japan,city in,Oslo\n")
    cli("calibrate", "run", "--false", "a.csv")
    fitted = Path("run/run.json").read_bytes()
    assert "2 false" in cli("calibrate", "run", "--test-false", "b.csv")
    Path("b.csv").write_text("Oslo,city in,Norway\n")
    cli("calibrate", "run", "--test-false", "b.csv")
    assert "is a fact" in cli.status and Path("run/run.json").read_bytes() == fitted


ODD = ["a\r=2+2", "Na+;-K", "=1+1", "{=A1}", "x;-cmd|'/c calc'!A0", "é"]


@pytest.mark.parametrize("suffix", ["csv", "tsv", "json", "jsonl", "parquet", "xlsx"])
def test_answers_are_written_in_the_format_of_the_files_name(cli, suffix):
    graph = kgc_pyg.read([("hub", "has", name) for name in ODD], holdout=0)
    kgc_pyg.train(graph, "optice", settings={"steps": 1}, out="run", progress=False)
    out = f"a.{suffix}"
    cli("predict", "run", "--head", "hub", "--relation", "has", "--include-known", "--out", out)
    expected = set(ODD)
    if suffix in ("csv", "tsv"):
        with open(out, encoding="utf-8-sig", newline="") as file:
            rows = csv.DictReader(file, delimiter="," if suffix == "csv" else "\t")
            tails = [row["tail"] for row in rows]
        expected ^= {"=1+1", "'=1+1", ODD[4], "x;'-cmd|'/c calc'!A0"}
    elif suffix == "xlsx":
        cells = [row[2] for row in pytest.importorskip("openpyxl").load_workbook(out).active][1:]
        assert {cell.data_type for cell in cells} == {"s"}
        tails = [cell.value.replace("_x000D_", "\r") for cell in cells]  # the format's own escape
    elif suffix == "parquet":
        tails = pd.read_parquet(out)["tail"]
    else:
        tails = pd.read_json(out, lines=suffix == "jsonl")["tail"]
    assert sorted(tails) == sorted(expected)


def test_a_plot_on_a_full_disk_leaves_the_old_one(cli, run_folder, monkeypatch):
    def fill(_, path, **options):
        Path(path).write_bytes(b"half")
        raise OSError("No space left on device")

    monkeypatch.setattr(pytest.importorskip("matplotlib.figure").Figure, "savefig", fill)
    Path("a.png").write_bytes(b"old")
    cli("plot", run_folder, "learning-curve", "--out", "a.png", "--overwrite")
    assert "No space" in cli.status
    assert {path.name: path.read_bytes() for path in Path().iterdir()} == {"a.png": b"old"}


def test_another_source_and_chosen_candidates_and_relations(cli, run_folder, run):
    write_spreadsheet("facts.csv", family_trees()[::-1])
    own = json.loads(cli("evaluate", run_folder, "--on", "facts.csv", "--split", "all", "--json"))
    assert own["trained_on"] == run.graph.num_edges
    Path("people.txt").write_text("\n".join(x for x in run.graph.entity_names if " " in x))
    options = "--candidates", "people.txt", "--only-relation", "lives in", "--by", "relation"
    groups = json.loads(cli("evaluate", run_folder, *options, "--json"))["by_relation"]
    assert list(groups) == ["lives in"] and groups["lives in"]["tail"]["mrr"] is None
    assert "lives in" in cli("evaluate", run_folder, *options)

    Path("few.csv").write_text("head,relation,tail\nAda Berg,parent of,Oslo\n")
    ask = "predict", run_folder, "--head", "Ada Berg", "--relation", "parent of", "-k", 999
    assert "Oslo" in cli(*ask) and "Dev Berg" not in cli(*ask)
    assert "Oslo" not in cli(*ask, "--on", "few.csv") and "Dev Berg" in cli(*ask, "--on", "few.csv")


def test_version_and_a_quiet_import():
    run = {"capture_output": True, "text": True, "check": True}
    assert subprocess.run([*COMMAND, "--version"], **run).stdout.startswith("kgc-pyg 0.")
    strict = [sys.executable, "-W", "always", *COMMAND[1:], "inspect", "demo"]
    assert "torch.jit.script" not in subprocess.run(strict, **run).stderr


def test_a_file_of_types_narrows_the_answers(cli):
    cities = {head for head, relation, _ in family_trees() if relation == "city in"}
    names = kgc_pyg.read(family_trees()).entity_names
    rows = [(x, "city" if x in cities else "person" if " " in x else "country") for x in names]
    pd.DataFrame(rows, columns=["name", "type"]).to_csv("types.csv", index=False)
    cli("train", "demo", "--types", "types.csv", "--out", "run", *ALONE)
    assert "Entity types" in cli.errors
    ask = "predict", "run", "--head", "Ada Berg", "--relation", "lives in", "-k", 999, "--json"
    for options in ((), ("--type", "city")):
        assert {row["tail"] for row in json.loads(cli(*ask, "--include-known", *options))} == cities


def test_a_labelled_file_is_scored_whole_and_gives_calibration_its_false_rows(cli, run):
    run.save("run")
    rows = ["head,relation,tail,label", "Oslo,city in,Norway,1", "Oslo,city in,Japan,0"]
    Path("a.csv").write_text("\n".join(rows))
    assert len(json.loads(cli("predict", "run", "--triples", "a.csv", "--json"))) == 2
    cli("calibrate", "run", "--false", "a.csv")
    assert "\n  --false-rows label=0" in cli.status
    assert " 1 false" in cli("calibrate", "run", "--false", "a.csv", "--false-rows", "label=0")
    Path("pairs.csv").write_text("Oslo,Norway\nOslo,Japan\n")
    scored = cli("predict", "run", "--triples", "pairs.csv", "--relation", "city in", "--json")
    assert [row["known"] for row in json.loads(scored)] == [True, False]


def test_reasons_and_probabilities_travel_in_every_format(cli):
    gone = ("Ben Berg", "married to", "Ada Berg")
    facts = [fact for fact in family_trees() if fact != gone]
    write_spreadsheet("facts.csv", [[x.replace("Oslo", "=Oslo\x1b") for x in row] for row in facts])
    trained = json.loads(cli("train", "facts.csv", "--out", "run", "--json", *SMALL))
    assert trained["model"] == "optice + evidence"
    assert trained["mrr"] > trained["without_evidence"]["mrr"]

    asked = "--head", gone[0], "--relation", gone[1]
    first = json.loads(cli("explain", "run", *asked, "--tail", gone[2], "--json"))[0]
    assert first["rule"] == "married to(X, Y) ← married to(Y, X)"
    assert first["facts"] == [list(gone[::-1])] and first["support"] <= first["cases"]
    assert first["rule"] in cli("explain", "run", *asked, "--tail", gone[2])
    assert first["rule"] in cli("rules", "run", "--relation", gone[1])
    assert first["rule"] in cli("predict", "run", *asked, "--explain").splitlines()[2]

    (found,) = json.loads(cli("predict", "run", "--head", gone[0], "-k", "1", "--json"))
    assert found["tail"] == gone[2] and found["reasons"][0]["rule"] == first["rule"]
    assert "one true fact in twenty" in found["probability_means"]
    readers = {
        "csv": pd.read_csv,
        "xlsx": partial(pd.read_excel, engine="openpyxl"),
        "parquet": pd.read_parquet,
    }
    for form, read in readers.items():
        cli("predict", "run", "--discover", "--out", f"found.{form}")
        best = read(f"found.{form}").iloc[0]
        assert first["rule"] in str(best["reasons"]) and "twenty" in best["probability_means"]
    for shown in (cli("rules", "run", "-k", "9999"), cli("audit", "run", "-k", "400")):
        assert "=Oslo\\x1b" in shown and "\x1b" not in shown
