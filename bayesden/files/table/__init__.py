"""Tables: read as people save them, and written back with only the denoised cells changed.

`reader` gives a `Table` of any format. `signals` finds its time (`clocks`), its signals (`choice`)
and a long table's `groups`, and puts the rows on a `grid`. `samples` leads back to the cells, and
`writer` to a file. New CSV files come from `plain`.
"""
