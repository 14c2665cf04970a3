"""What pixel classifiers of format 1 need, so that those which users saved give their results."""
