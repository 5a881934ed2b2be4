from kgc_pyg.run.answering.calibration import classification_metrics  # noqa: F401
