"""Runs weirstat and its peers on the same data, checks their answers, and reports what each cost."""
