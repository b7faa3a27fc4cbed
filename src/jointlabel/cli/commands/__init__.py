"""One file per command: ``_name.py`` defines ``command``, and imports heavy code inside it."""
