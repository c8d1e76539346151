"""The one gate that masks passwords, tokens and keys before text is stored, shown or sent.

Masking twice gives what masking once does.
"""

from dilog.model.secrets.frames import all_without_secrets, without_secrets
from dilog.model.secrets.texts import (
    SECRET_NAME,
    is_secret_name,
    masked,
    masked_name,
    masked_names,
    masked_text,
)
from dilog.model.secrets.words import MASK

__all__ = [
    "MASK",
    "SECRET_NAME",
    "all_without_secrets",
    "is_secret_name",
    "masked",
    "masked_name",
    "masked_names",
    "masked_text",
    "without_secrets",
]
