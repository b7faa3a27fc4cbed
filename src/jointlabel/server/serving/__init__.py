"""``jointlabel serve``: a model file behind HTTP."""
