"""Spreadsheet files: reading .xlsx, .ods and .xls, and writing or editing .xlsx."""
