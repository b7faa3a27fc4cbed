"""``jointlabel review``: people's decisions on a file, and a model that keeps up with them."""
