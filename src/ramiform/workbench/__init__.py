"""The local web page: one folder, from images to a report."""
