"""Turning names, settings and estimators into the models to compare."""

import ast
import re
from collections.abc import Iterable, Mapping
from typing import TypeAlias

from sklearn.base import BaseEstimator, clone

from ..models import make_model

Method: TypeAlias = str | BaseEstimator
Methods: TypeAlias = Method | Iterable[Method] | Mapping[str, Method]

_CONSTANTS = {"true": True, "false": False, "none": None}


def split_methods(text: str) -> list[str]:
    """Cut a list of methods at its commas, but not at those inside brackets."""
    return [part.strip() for part in re.split(r",(?![^()\[\]]*[)\]])", text) if part.strip()]


def build_models(models: Methods, seed: int) -> dict[str, BaseEstimator]:
    """Return unfitted models by name. Those with no seed of their own take ``seed``."""
    if isinstance(models, str):
        models = split_methods(models)
    elif hasattr(models, "fit"):
        models = [models]
    named: dict[str, Method] = {}
    if isinstance(models, Mapping):
        named = {str(name): model for name, model in models.items()}
    else:
        for model in models:
            name = model if isinstance(model, str) else type(model).__name__
            if name in named:
                raise ValueError(
                    f"{name} is listed twice. Drop one, or in Python name each in a dict."
                )
            named[name] = model
    if not named:
        raise ValueError("There is nothing to compare. Name at least one method.")
    return {name: _build(model, seed) for name, model in named.items()}


def _build(model: Method, seed: int) -> BaseEstimator:
    if isinstance(model, str):
        name, *settings = model.split(":")
        params = dict(_parse_setting(setting, model) for setting in settings)
        model = make_model(name, **params)
        if "random_state" in model.get_params() and "random_state" not in params:
            model.set_params(random_state=seed)
    elif isinstance(model, type) or not (hasattr(model, "fit") and hasattr(model, "predict")):
        raise ValueError(f"{model!r} is neither a method's name nor an estimator instance.")
    model = clone(model)
    unseeded = [
        key
        for key, value in model.get_params().items()
        if key.split("__")[-1] == "random_state" and value is None
    ]
    return model.set_params(**dict.fromkeys(unseeded, seed))


def _parse_setting(setting: str, method: str) -> tuple[str, object]:
    key, equals, text = (part.strip() for part in setting.partition("="))
    if not (key and equals and text):
        raise ValueError(f"Cannot read {method!r}. Write settings as in maxent:order=1:slack=0.1.")
    try:
        return key, ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return key, _CONSTANTS.get(text.lower(), text)
