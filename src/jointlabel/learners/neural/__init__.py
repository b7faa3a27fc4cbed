"""Fine-tuning a pretrained text encoder. PyTorch is imported only when a network is used."""

from ._classifier import TextClassifier, TextRows, fine_tune

__all__ = ["TextClassifier", "TextRows", "fine_tune"]
