"""Keeps keys, tokens and passwords out of messages, parameters and `tuner.pkl`."""

import os
import re
from typing import Any
from urllib.parse import unquote

_HIDDEN = "***"
_VARIABLES = (
    "DATABRICKS_TOKEN",
    "MLFLOW_TRACKING_PASSWORD",
    "MLFLOW_TRACKING_TOKEN",
    "WANDB_API_KEY",
)
# Hiding a shorter secret wherever it occurs would garble ordinary words, and give it away.
_SHORTEST_SECRET = 6
_LONGEST_ERROR = 400

# Over HTTP, a user name alone may be a token. A database's is needed to find its password.
_HTTP_LOGIN = re.compile(r"(?i)(\bhttps?://)([^/\s]+)@")
# A generated password may hold a slash. After nothing but digits, a slash ends a port instead.
_PASSWORD = re.compile(r"(://[^/\s:@\[]*):([^/\s]*|(?!\d*/)[^\s@]*)@")
_QUERY_SECRET = re.compile(r"(?i)([?&;](?:password|pwd|(?:access_)?token)=)([^&;\s]+)")

_secrets: set[str] = set()
# The arguments that pickles leave out, by their name and what they are for.
_withheld: dict[str, Any] = {}


def without_login(uri: str) -> str:
    """
    >>> without_login("https://ada:hunter2@mlflow.example"), without_login("mysql://ada:x@db/runs")
    ('https://mlflow.example', 'mysql://ada@db/runs')
    """
    return _QUERY_SECRET.sub(r"\1", _HTTP_LOGIN.sub(r"\1", _PASSWORD.sub(r"\1@", uri)))


def keep_secret(secret: str) -> None:
    """Has `redacted` hide a key or token, or a URI's password, wherever it turns up."""
    if without_login(secret) != secret:
        found = [match[2] for p in (_PASSWORD, _QUERY_SECRET) for match in p.finditer(secret)]
        _secrets.update(found, map(unquote, found))
    elif "://" not in secret:
        _secrets.add(secret.strip())


def redacted(text: str) -> str:
    secrets = {*_secrets, *(os.environ.get(name, "").strip() for name in _VARIABLES)}
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= _SHORTEST_SECRET:
            text = text.replace(secret, _HIDDEN)
    return without_login(text)


def described(error: BaseException) -> str:
    """An error as one printable line. Clients quote URIs and headers in theirs."""
    text = " ".join(redacted(f"{type(error).__name__}: {error}").split())
    return "".join(c if c.isprintable() else "?" for c in text[:_LONGEST_ERROR])


def withhold(name: str, purpose: str, value: str) -> str:
    """Keeps a secret argument in this process. Returns the label that a pickle holds instead.

    The label depends only on what the secret is for, so a restoring script that has built the
    same logger again has also supplied the secret.
    """
    label = f"{name} for {purpose}"
    _withheld[label] = value
    keep_secret(value)
    return label


def withheld(label: str) -> Any:
    """None if no logger in this process was given that secret."""
    return _withheld.get(label)
