"""The files of a library, and how they are read and changed."""
