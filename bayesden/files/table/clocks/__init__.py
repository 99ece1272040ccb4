"""Time: its columns -> their stamps and dates -> a clock -> the timing of the rows."""
