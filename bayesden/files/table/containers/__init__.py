"""Tables that are not plain text: compressed, in a workbook, or in typed columns."""
