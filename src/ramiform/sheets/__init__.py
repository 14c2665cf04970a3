"""Bytes to tables: CSV, TSV and Excel sheets, and what their cells mean."""
