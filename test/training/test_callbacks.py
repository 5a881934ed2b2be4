import sys

import pytest
from cases import random_graph, random_model

from kgc_pyg import InputError
from kgc_pyg.training import Callback, Recipe, TensorBoard, Trainer
from kgc_pyg.training.callbacks import checked

GRAPH = random_graph()


def new_trainer(steps=24):
    return Trainer(random_model(("distmult", {}, False), GRAPH), GRAPH, Recipe(steps=steps), seed=3)


class Events(Callback):
    def __init__(self, fail_at=None):
        self.seen, self.losses, self.fail_at = [], [], fail_at

    def on_start(self, trainer):
        self.seen.append("start")

    def on_step(self, trainer):
        if trainer.position.step == self.fail_at:
            raise KeyboardInterrupt
        self.seen.append(trainer.position.step)
        self.losses.append(trainer.loss.item())

    def on_check(self, trainer):
        self.seen.append(f"check {trainer.position.history[-1]['step']}")

    def on_end(self, trainer):
        self.seen.append("end")


def test_a_callback_is_told_of_each_step_and_check_once():
    trainer, events = new_trainer(), Events()
    trainer.fit(callbacks=[events])
    middle = [x for step in range(2, 25, 2) for x in (step - 1, step, f"check {step}")]
    assert events.seen == ["start", *middle, "end"]
    assert trainer.position.history[0]["loss"] == pytest.approx(sum(events.losses[:2]) / 2)


def test_a_run_that_fails_still_ends_its_callbacks():
    events = Events(fail_at=3)
    with pytest.raises(KeyboardInterrupt):
        new_trainer().fit(callbacks=[events])
    assert events.seen == ["start", 1, 2, "check 2", "end"]


@pytest.mark.parametrize("given", [Events(), [Events], [print]])
def test_anything_but_a_list_of_callbacks_is_refused(given):
    with pytest.raises(InputError, match="list of instances"):
        checked(given)


def test_tensorboard_reads_back_the_history(tmp_path):
    reading = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    trainer, events = new_trainer(), Events()
    trainer.fit(callbacks=[TensorBoard(tmp_path, every=8), events])
    log = reading.EventAccumulator(str(tmp_path / "seed-3")).Reload()
    expected = {row["step"]: row["mrr"] for row in trainer.position.history}
    assert {x.step: x.value for x in log.Scalars("valid/mrr")} == pytest.approx(expected)
    assert [x.value for x in log.Scalars("train/loss")] == pytest.approx(events.losses[7::8])


def test_without_tensorboard_the_error_says_how_to_get_it(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "tensorboard", None)
    with pytest.raises(InputError, match="pip install tensorboard"):
        TensorBoard(tmp_path)
