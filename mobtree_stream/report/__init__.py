"""The report: one HTML file that needs no network and no script."""

from mobtree_stream.report.page import render_report
from mobtree_stream.report.sentence import verdict_sentence

__all__ = ["render_report", "verdict_sentence"]
