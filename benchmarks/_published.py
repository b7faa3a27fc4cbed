"""Exact match as published, in percent. Each source has its own splits and learner."""

SOURCES = {
    "a": "Hong, Batal and Hauskrecht, CIKM 2014, slide 28",
    "b": "Batal, Hong and Hauskrecht, CIKM 2013, slide 29",
    "c": "Li, Wang, Pavlu and Aslam, ICML 2016, table 2 (one split)",
    "d": "Zhang and Schneider, AISTATS 2011, tables 1 to 6 (one split)",
    "e": "Zhang and Schneider, AISTATS 2012, tables 1 to 5 (200 training rows, at most 10 labels)",
    "f": "Gerniers 2018, chapter 5 (rare labels left out of medical and enron)",
}

# Where several sources have a figure, this is the one with the protocol nearest to ours.
EXACT_MATCH = {
    "br": ("a", {"emotions": 27, "yeast": 15, "scene": 54, "enron": 16}),
    "mlknn": ("a", {"emotions": 28, "yeast": 18, "scene": 63, "enron": 8}),
    "iblr": ("a", {"emotions": 34, "yeast": 20, "scene": 64, "enron": 16}),
    "cc": ("a", {"emotions": 27, "yeast": 19, "scene": 63, "enron": 17}),
    "ecc": ("a", {"emotions": 29, "yeast": 20, "scene": 66, "enron": 18}),
    "pcc": ("a", {"emotions": 32, "yeast": 23, "scene": 67}),
    "crf": ("a", {"emotions": 30, "yeast": 18, "scene": 58}),
    "mmoc": ("a", {"emotions": 33, "yeast": 22, "scene": 66}),
    "ctbn": ("a", {"emotions": 32, "yeast": 19, "scene": 63, "enron": 17}),
    "mc": ("a", {"emotions": 35, "yeast": 24, "scene": 68, "enron": 19}),
    # The slide's 16.0 for scene looks like a misprint.
    "chf": ("b", {"emotions": 31.5, "yeast": 16.2, "enron": 16.9}),
    "lp": ("c", {"scene": 68.1}),
    "cbm": ("c", {"scene": 69.7}),
    "maxent-zhu": ("c", {"scene": 68.8}),  # The paper's pairwise CRF.
    "occs": ("d", {"emotions": 22.2, "scene": 43.2}),
    "ccaoc": ("d", {"emotions": 34.7, "scene": 63.7}),
    "rakel": (
        "e",
        {"emotions": 25.4, "scene": 42.8, "yeast": 13.7, "medical": 73.9, "enron": 17.3},
    ),
    "cmm": ("e", {"emotions": 24.0, "scene": 47.5, "yeast": 14.1, "medical": 74.8, "enron": 17.3}),
    "maxent-classic": ("f", {"emotions": 32.1, "scene": 60.4, "flags": 18.5}),
    "mecc": ("f", {"yeast": 23.1, "medical": 72.4, "enron": 15.1}),
}
