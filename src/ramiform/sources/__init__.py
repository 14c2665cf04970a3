"""Which cases there are: folders, archives and sheets, with their labels and subjects."""
