"""Pictures of models and decisions. Each function draws on `ax`, or a new one, and returns it."""

from .effect_curves import log_odds
from .profiles import class_profiles
from .rankings import dependences, evidence, importances, information

__all__ = ["class_profiles", "dependences", "evidence", "importances", "information", "log_odds"]
