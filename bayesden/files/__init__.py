"""Reading and writing: audio, tables, recipes and profiles."""
