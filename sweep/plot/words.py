"""Coordinates and counts as a figure spells them."""

import math
import textwrap
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

Values = Mapping[str, Any]

# Labels are the user's text: a dollar sign or an underscore in one is never markup.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
SYMBOLS = {"alpha": "α", "delta": "δ", "epsilon": "ε", "sigma": "σ"}
NOUNS = {"contamination": "outliers", "fuzzifier": "fuzzifier", "kernel": "kernel", "loss": "loss"}
SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
EPSILON_LABEL = "share of outliers, ε"
AXIS_LABELS = {
    "epsilon": EPSILON_LABEL,
    "distance": "outlier distance (RMS radii)",
    "n_points": "clean points",
    "n_features": "features",
    "n_noise_features": "noise features",
    "n_clusters": "clusters",
    "df": "degrees of freedom",
}


def number(value: Any) -> str:
    """0.25, 1000, 10⁶, 2×10⁻⁵. Text stays as it is."""
    if isinstance(value, str | bool):
        return str(value)
    if value == 0 or not math.isfinite(value) or 1e-3 <= abs(value) < 1e4:
        return f"{value + 0:g}".replace("-", "−")
    digits, exponent = f"{value:e}".split("e")
    factor = "" if float(digits) == 1 else f"{float(digits):g}×".replace("-", "−")
    return f"{factor}10{str(int(exponent)).translate(SUPERSCRIPTS)}"


def phrase(values: Values) -> str:
    """``iris, gaussian, σ = 0.25`` or ``linear kernel``."""
    parts = []
    for (axis, value), following in zip(values.items(), [*list(values.values())[1:], ""], strict=False):
        if axis in ("algorithm", "dataset"):
            parts.append(str(value))
        elif axis in NOUNS:
            # A number that follows a kernel's name is its parameter, and tells what kind of name it is.
            named_by_next = axis != "contamination" and not isinstance(following, str)
            parts.append(str(value) if named_by_next else f"{value} {NOUNS[axis]}")
        else:
            parts.append(f"{SYMBOLS.get(axis, axis)} = {number(value)}")
    return ", ".join(parts)


def method_at(label: str, setting: Values) -> str:
    return f"{label} ({phrase(setting)})" if setting else label


def missing_fits(results: Iterable[Mapping[Any, Any]]) -> str:
    """How many of the fits behind ``results`` failed or are pending, beside the marks that show where."""
    done = failed = pending = 0
    for result in results:
        done += int(np.asarray(result["n_done"]).sum())
        failed += int(np.asarray(result["n_failed"]).sum())
        pending += int(np.asarray(result["n_pending"]).sum())
    parts = [f"× {failed:,} failed"] if failed else []
    if pending:
        parts.append(f"○ {pending:,} pending")
    return f"{', '.join(parts)} of {done + failed + pending:,}" if parts else ""


def wrapped(text: str, width: int) -> str:
    """Break long lines at spaces, but never around the sign in ``σ = 2``."""
    lines = text.replace(" = ", "\0=\0").splitlines()
    broken = (textwrap.fill(line, width, break_long_words=False, break_on_hyphens=False) for line in lines)
    return "\n".join(line for line in broken if line).replace("\0", " ")
