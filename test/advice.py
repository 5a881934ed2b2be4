"""Reading a file as a user would: by following what each refusal advises."""

import shlex

import kgc_pyg


def named(graph, rows="all"):
    entities, relations = graph.entity_names, graph.relation_names
    rows = graph.rows(rows) if isinstance(rows, str) else rows
    return [(entities[h], relations[r], entities[t]) for h, r, t in rows.tolist()]


def offers(error):
    """The options on each offered line, as keywords."""
    found = []
    for line in str(error).splitlines():
        if line.startswith("  --"):
            words, options = shlex.split(line, comments=True), {}
            while words:
                flag = words.pop(0)[2:].replace("-", "_")
                key = flag.removeprefix("no_")
                switch = key in ("header", "skip_incomplete", "whole_numbers")
                options[key] = key == flag if switch else words.pop(0)
            found.append(options)
    return found


def outcomes(source, **options):
    """Each graph that the advice leads to, with its options. Advice that goes nowhere fails."""
    try:
        return [(options, kgc_pyg.read(source, holdout=0, **options))]
    except kgc_pyg.InputError as error:
        more = [{**options, **offer} for offer in offers(error)]
        assert more and options not in more, f"{options} lead to: {error}"
    return [outcome for chosen in more for outcome in outcomes(source, **chosen)]


def assert_reads(source, facts):
    graph = kgc_pyg.read(source, holdout=0)
    assert named(graph) == facts
    return graph


def assert_stops(source, facts):
    """It stops, every offer goes on, and one gives `facts`. Returns that graph."""
    found = outcomes(source)
    assert found[0][0], "it was read with no option"
    right = [graph for _, graph in found if named(graph) == facts]
    assert right, [(options, named(graph)[:1]) for options, graph in found]
    return right[0]
