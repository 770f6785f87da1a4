"""Scoring models against labelled scans. docs/evaluation.md defines each measure."""
