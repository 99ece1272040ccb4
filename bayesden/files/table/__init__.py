"""Tables: read as people save them, and written back with only the denoised cells changed.

Reading goes text -> delimiter -> cells -> layout -> header -> `Table`. Denoising goes on through
time_column -> grid -> choice -> `Signals`, and back through splice. New files come from plain.
"""
