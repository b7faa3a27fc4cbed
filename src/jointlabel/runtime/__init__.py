"""Services that know nothing of labels: compiling, threads, memory, progress, files and text.

Importing this folder loads neither scikit-learn nor Numba.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
