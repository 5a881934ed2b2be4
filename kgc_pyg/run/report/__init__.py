"""A run as one HTML page, for a reader who does not know the field."""

from kgc_pyg.run.report.page import write_report

__all__ = ["write_report"]
