"""Delimited text: delimiter -> cells -> layout -> header -> table, and back by splice."""
