"""Times our search beside mctx, and beside the model calls alone."""
