"""The requests that the page makes."""
