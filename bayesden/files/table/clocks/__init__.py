"""Time: its columns -> their stamps -> dates -> a clock."""
