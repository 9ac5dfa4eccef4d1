"""Findings, their codes, and the reports that contain them."""
