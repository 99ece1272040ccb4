"""Tables that are not plain text: in a workbook, or in typed columns."""
