"""Tries the job's work on this machine, with models of random weights."""
