"""`rerun --plan`: the interpreter with its gate closed, which lists what a rerun would do."""
