"""Labelled fakes made from real videos."""
