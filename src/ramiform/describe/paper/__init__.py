"""The source paper's descriptors: strings, their tf-idf weights and ramification matrices."""
