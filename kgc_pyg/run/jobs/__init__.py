"""Jobs that make runs: training, tuning and ensembling."""
