"""The papers' tables: what they print, and the run of ours that stands beside each row.

Figures are quoted from "OpticE: A Coherence Theory-Based Model for Link Prediction" and from
"ReadE: Learning Relation-Dependent Entity Representation for Knowledge Graph Completion".
"""

from dataclasses import dataclass, field
from typing import Any

ALL = ("mr", "mrr", "hits@1", "hits@3", "hits@10")
READE = ("hits@10", "hits@1", "mrr")
CATEGORIES = tuple(
    f"{side} {kind}"
    for side in ("head", "tail")
    for kind in ("1-to-1", "1-to-M", "M-to-1", "M-to-M")
)
SEEDS = (0, 1, 2)
PAIR = ("fb15k-237", "wn18rr")


@dataclass(frozen=True)
class Row:
    """`quoted` has the paper's figures for each data set, between bars. `-` is a missing one.

    With no `model`, the row is quoted alone. `recipe` is a packaged one, or in `BUDGETS`.
    """

    label: str
    quoted: str = ""
    model: str = ""
    settings: dict[str, Any] = field(default_factory=dict)
    recipe: str = "quick"
    seeds: tuple[int, ...] = (0,)


@dataclass(frozen=True)
class Table:
    title: str
    data: tuple[str, ...]
    metrics: tuple[str, ...]
    rows: list[Row]
    ties: str = "mean"
    compared: str = "mrr"  # the metric whose difference is shown, or the `mean` of all


_CHECKS = {"validation_triples": 250, "patience": 0}
# The paper's loss alone, since a softmax term would blur the kinds of sampling.
_PAPER_LOSS = {"softmax_weight": 0.0, "anchor_negative": False}
_OPTICE = {**_PAPER_LOSS, "negatives": 1024, "batch_size": 4096, **_CHECKS}
_OPTICE_SHORT = {"steps": 1500, "batch_size": 1024, "negatives": 512, "hidden_channels": 200}
_OPTICE_SHORT |= {"reciprocal": False, "degree_power": 0.0, "weight_decay": 0.0, "margin": 6.0}
_OPTICE_SHORT |= {"validation_triples": 100, "patience": 0}
_HALF = {"modulation": 0.5}
_READE = {"hidden_channels": 400, **_CHECKS}
#: Changes to the default recipe, for each data set, that runs which are compared share.
BUDGETS: dict[str, dict[str, dict[str, Any]]] = {
    "optice-claims": {data: {**_OPTICE, "steps": 2000, "hidden_channels": 1000} for data in PAIR},
    "reade-claims": {
        "fb15k-237": {**_READE, "steps": 1500, "batch_size": 4096, "negatives": 2048},
        "wn18rr": {**_READE, "steps": 1500, "batch_size": 2048, "negatives": 4096},
    },
    "optice-short": {
        "fb15k-237": {**_OPTICE_SHORT, "lr": 0.05},
        "wn18rr": {
            **_OPTICE_SHORT,
            "lr": 0.1,
            "scale": 6.0,
            "shared_lr_factor": 2.0,
            "softmax_weight": 0.5,
        },
    },
    "reade-short": dict.fromkeys(
        (*PAIR, "umls"), {"steps": 700, "hidden_channels": 100, **_CHECKS}
    ),
}


def _with_best(label: str, quoted: str, model: str) -> list[Row]:
    return [Row(label, quoted, model), Row(f"{label}, best", quoted, model, recipe="best")]


def _optice_claim(label: str, quoted: str, model: str = "optice", **settings: Any) -> Row:
    return Row(label, quoted, model, settings, "optice-claims", SEEDS)


def _reade_claim(label: str, quoted: str = "", **settings: Any) -> Row:
    return Row(label, quoted, "reade", settings, "reade-claims", SEEDS)


_OPTICE_QUOTED = "151 .359 .264 .398 .550 | 1930 .497 .453 .512 .585"
_POPTICE_QUOTED = "183 .329 .232 .366 .525 | 3182 .477 .435 .491 .559"
_AOPTICE_QUOTED = "186 .340 .244 .377 .536 | 3510 .473 .425 .489 .563"
PYG_ROTATE = Row("PyG's RotatE", "", "rotate")
TABLES = {
    "optice-3": Table(
        "OpticE, Table 3",
        ("fb15k", "wn18"),
        ALL,
        [
            Row("TransE", "- .463 .297 .578 .749 | - .495 .113 .888 .943", "transe"),
            Row("DistMult", "42 .798 - - .893 | 655 .797 - - .946", "distmult"),
            Row("HolE", "- .524 .402 .613 .739 | - .938 .930 .945 .949"),
            Row("ComplEx", "- .692 .599 .759 .840 | - .941 .936 .945 .947", "complex"),
            Row("ConvE", "51 .657 .558 .723 .831 | 374 .943 .935 .946 .956"),
            Row("RotatE", "40 .797 .746 .830 .884 | 309 .949 .944 .952 .959"),
            PYG_ROTATE,
            Row("RatE", "24 .810 .724 .859 .898 | 180 .950 .944 .953 .962"),
            Row("pOpticE", "42 .792 .742 .823 .881 | 290 .948 .940 .952 .960", "poptice"),
            Row("aOpticE", "45 .788 .736 .822 .879 | 362 .946 .940 .952 .958", "aoptice"),
            *_with_best("OpticE", "39 .804 .756 .837 .889 | 261 .951 .946 .955 .961", "optice"),
        ],
    ),
    "optice-4": Table(
        "OpticE, Table 4",
        PAIR,
        ALL,
        [
            Row("TransE", "357 .294 - - .465 | 3384 .226 - - .501", "transe"),
            Row("DistMult", "254 .241 .155 .263 .419 | 5110 .43 .39 .44 .49", "distmult"),
            Row("ComplEx", "339 .247 .158 .275 .428 | 5261 .44 .41 .46 .51", "complex"),
            Row("ComplEx, best", "", "complex", recipe="best"),
            Row("ConvE", "244 .325 .237 .356 .501 | 4187 .43 .40 .44 .52", "conve"),
            Row("RotatE", "177 .338 .241 .375 .533 | 3340 .476 .428 .492 .571"),
            PYG_ROTATE,
            Row("HAKE", "- .346 .250 .381 .542 | - .497 .452 .516 .582"),
            Row("RatE", "172 .344 .261 .382 .541 | 2860 .488 .441 .506 .590"),
            Row("pOpticE", _POPTICE_QUOTED, "poptice"),
            Row("aOpticE", _AOPTICE_QUOTED, "aoptice"),
            *_with_best("OpticE", _OPTICE_QUOTED, "optice"),
        ],
    ),
    "optice-5": Table(
        "OpticE, Table 5 (MRR)",
        ("fb15k-237",),
        CATEGORIES,
        [
            Row("TransE", ".491 .453 .085 .255 .481 .074 .741 .361", "transe"),
            Row("RotatE", ".501 .472 .092 .261 .488 .075 .748 .368"),
            PYG_ROTATE,
            *_with_best("OpticE", ".505 .484 .113 .285 .499 .073 .777 .390", "optice"),
        ],
        compared="mean",
    ),
    "optice-6": Table(
        "OpticE, Table 6",
        PAIR,
        ALL,
        [
            Row("RotatE, uniform", "186 .295 .203 .326 .479 | 3226 .471 .425 .487 .564"),
            Row("RotatE, adversarial", "178 .335 .238 .374 .531 | 3338 .477 .429 .493 .574"),
            Row("RotatE, bernoulli", "179 .337 .241 .374 .531 | 3267 .478 .430 .496 .578"),
            _optice_claim(
                "OpticE, uniform",
                "152 .348 .254 .385 .537 | 2267 .486 .442 .501 .568",
                sampling="uniform",
            ),
            _optice_claim(
                "OpticE, adversarial",
                "168 .354 .260 .390 .541 | 2890 .488 .445 .504 .570",
                sampling="adversarial",
            ),
            _optice_claim("OpticE, bernoulli", _OPTICE_QUOTED, sampling="bernoulli"),
        ],
    ),
    "optice-variants": Table(
        "OpticE's variants at one budget",
        PAIR,
        ALL,
        [
            _optice_claim("pOpticE", _POPTICE_QUOTED, "poptice"),
            _optice_claim("aOpticE", _AOPTICE_QUOTED, "aoptice"),
            _optice_claim("OpticE", _OPTICE_QUOTED),
        ],
    ),
    "optice-short": Table(
        "OpticE's claims in short runs",
        PAIR,
        ALL,
        [
            Row("pOpticE", "", "poptice", recipe="optice-short"),
            Row("aOpticE", "", "aoptice", recipe="optice-short"),
            Row("OpticE", "", "optice", _HALF, "optice-short", SEEDS),
            *(
                Row(
                    f"OpticE, {x}",
                    "",
                    "optice",
                    {**_HALF, **_PAPER_LOSS, "sampling": x},
                    "optice-short",
                )
                for x in ("uniform", "adversarial", "bernoulli")
            ),
        ],
    ),
    "reade-1": Table(
        "ReadE, Table 1",
        PAIR,
        READE,
        [
            Row("TransE", ".441 .198 .279 | .532 .043 .243", "transe"),
            Row("DistMult", ".446 .199 .281 | .504 .412 .444", "distmult"),
            Row("ComplEx", ".450 .194 .278 | .530 .409 .449", "complex"),
            Row("ConvE", ".497 .225 .312 | .531 .419 .456", "conve"),
            Row("ConvKB", ".421 .155 .243 | .520 .400 .430"),
            Row("R-GCN", ".300 .100 .164 | .207 .080 .123", "rgcn"),
            Row("RotatE", ".533 .241 .338 | .571 .428 .476"),
            PYG_ROTATE,
            Row("SACN", ".536 .261 .352 | .535 .427 .470", "sacn"),
            Row("CompGCN", ".535 .264 .355 | .546 .443 .479", "compgcn"),
            Row("TuckER", "", "tucker"),
            Row("AttH", ".501 .236 .324 | .551 .419 .466"),
            Row("InteractE", ".535 .263 .354 | .528 - .463"),
            Row("TorusE", ".484 .217 .316 | .512 .422 .452"),
            Row("PairRE", ".544 .256 .351 | - - -"),
            Row("HRAN", ".541 .263 .355 | .542 .450 .479"),
            *_with_best("ReadE, fast form", ".562 .275 .371 | .555 .460 .490", "reade"),
        ],
        ties="random",
    ),
    "reade-1-umls": Table(
        "ReadE, Table 1 (UMLS)",
        ("umls",),
        ("hits@10", "mr", "mrr"),
        [
            Row("TransE", ".989 1.84 -", "transe"),
            Row("DistMult", ".846 5.52 -", "distmult"),
            Row("ComplEx", ".967 2.59 -", "complex"),
            Row("ConvE", ".990 1.00 -", "conve"),
            *_with_best("ReadE, fast form", ".993 1.43 -", "reade"),
            Row("ReadE, paper's form", ".993 1.43 -", "reade", {"fast": False}),
        ],
        ties="random",
        compared="hits@10",
    ),
    "reade-2": Table(
        "ReadE, Table 2 (fast form)",
        PAIR,
        ("mrr",),
        [
            _reade_claim("No contrastive loss", ".364 | .484", contrastive_weight=0.0),
            _reade_claim("Relation-level negatives alone", ".369 | .488", entity_negatives=False),
            _reade_claim("Entity-level negatives alone", ".366 | .486", relation_negatives=False),
            _reade_claim("Both", ".371 | .490"),
        ],
        ties="random",
    ),
    "reade-figure-4": Table(
        "ReadE, Figure 4 (fast form)",
        PAIR,
        ("mrr", "hits@1"),
        [
            _reade_claim("ReadE"),
            _reade_claim("Without R", relation_graph=False),
            _reade_claim("Without D", contrastive_weight=0.0),
            _reade_claim("Without C", gate=False),
        ],
        ties="random",
    ),
    "reade-short": Table(
        "ReadE's claims in short runs (fast form)",
        PAIR,
        ("mrr", "hits@1"),
        [
            Row(label, "", "reade", settings, "reade-short")
            for label, settings in {
                "ReadE": {},
                "Without R": {"relation_graph": False},
                "Without D": {"contrastive_weight": 0.0},
                "Without C": {"gate": False},
                "Without message passing": {"neighbor_weight": 0.0},
            }.items()
        ],
        ties="random",
    ),
    "reade-figure-5": Table(
        "ReadE, Figure 5 (fast form, short runs)",
        PAIR,
        ("mrr", "hits@1"),
        [
            Row(f"λ = {x:g}", "", "reade", {"contrastive_weight": x}, "reade-short")
            for x in (0.0, 0.01, 0.05, 0.2, 1.0)
        ],
        ties="random",
    ),
}

# Entities, relations, and training, validation and test triples.
COUNTS = {
    "optice-2": {
        "fb15k": "14,951 1,345 483k 50k 59k",
        "wn18": "40,943 18 141k 5k 5k",
        "fb15k-237": "14,541 237 272k 18k 20k",
        "wn18rr": "40,943 11 87k 3k 3k",
    },
    "reade-3": {
        "fb15k-237": "14,541 237 272,115 17,535 20,466",
        "wn18rr": "40,943 11 86,835 3,034 652",
        "umls": "135 46 5,216 652 661",
    },
}
