"""Masks passwords, tokens and signed-URL secrets before anything is stored or shown."""

import polars as pl

from dilog.model.schema import TEXT_MAP

MASK = "***"

_PASSWORD = r"pass(?:word|wd|phrase)|pwd|secret"
_WORD = (
    rf"{_PASSWORD}|token|credentials?|signature|authorization|cookie"
    r"|(?:api|access|account|private|secret|subscription|functions?|storage|encryption)[_ -]?key"
)
# DB_PASSWORD_PROD is a secret, and so is dbPass; tokens_used and bypass are not.
_NAME = (
    rf"(?:{_PASSWORD})(?:[_-]\w+|(?-i:[A-Z0-9])\w*)?"
    rf"|(?:{_WORD})(?:[_-]?(?:value|string|text|prod|test|dev|\d+))?"
    r"|[_.-](?:pass|pw|sas)|(?-i:[a-z]Pass)"
)
_QUOTED = r"""\\"(?:[^\\]|\\[^"])*\\"|"(?:[^"\\]|\\.)*"|'[^']*'|\{[^}]*\}"""
_STRING = r"""(?:[^"\\]|\\.)*"""
SECRET_NAME = rf"(?i)(?:{_NAME}|^(?:pass|pw|sas))$"

# Each pattern keeps its groups 1 and 2, and loses what lies between them.
PATTERNS = (
    # OCI's parameter and output lines.
    rf"(?s)(^\w+ on TaskRun \S+ - (?:Parameter Name= )?[\w.]*(?:{_NAME}) (?:; Value=|=) ).+()",
    r"(?s)(-----BEGIN [A-Z ]*PRIVATE KEY-----).+?(-----END|$)",
    r"(\bBearer\s+|authorization\W{1,6}(?:Basic|Token|Digest|ApiKey)\s+)[\w.~+/=-]{8,}()",
    rf"""((?:{_NAME})"\s*:\s*"){_STRING}(")""",
    rf"""((?:{_NAME})\\"\s*:\s*\\")(?:[^"\\]|\\[^"])*(\\")""",
    rf"""((?:{_NAME})'\s*:\s*')[^']*(')""",
    rf"""((?:{_PASSWORD})"\s*:\s*)\d+()""",
    # ADF's SecureString, and pairs of a name and a value.
    rf"""((?:"SecureString|{_NAME})"\s*,\s*"value"\s*:\s*"){_STRING}(")""",
    rf"""("value"\s*:\s*"){_STRING}("\s*,\s*"type"\s*:\s*"SecureString")""",
    rf"(<\w*(?:{_NAME})>)[^<]+(</)",
    # In a connection string, a value runs to the semicolon.
    rf"""((?:^|;\s*)\w*(?:{_PASSWORD})=)[^;"'{{\n][^;\n]*(;|$)""",
    rf"""((?:{_NAME}|\bsig|[?&](?:code|key))\s*=\s*)(?:{_QUOTED}|[^\s;&"'\\]+)()""",
    rf"((?:{_PASSWORD})\s*:\s*|--(?:password|token)\s+|\bidentified by\s+)(?:{_QUOTED}|[^\s;,]+)()",
    rf"((?:{_WORD})\s*:\s*)[\w.~+/=-]{{16,}}()",
    r"(://[^/\s:@]*:)(?:[^/\s]+|\d*[^\d/\s][^\s@?]*)(@)",
    r"(jdbc:oracle:\w+:[^/\s@]+/|\b(?:sqlplus|sqlldr|expdp|impdp)\s+(?:-\w+\s+)*[\w=]+/)[^\s@]+(@)",
    r"(/p/)[\w+=-]{20,}(/n/)",  # OCI's pre-authenticated requests
    r"(\b)eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*()",
)
# Text without any of these cannot match a pattern, which spares most text the patterns' cost.
CLUES = (
    r"pass|pw|secret|token|credential|sig|authorization|cookie|sas|bearer|identified by"
    r"|(?:api|access|account|private|subscription|functions?|storage|encryption)[_ -]?key"
    r"|[?&](?:code|key)|@|/p/|eyJ|securestring"
)
_HAS_CLUE = f"(?i-u){CLUES}"


def masked(text: pl.Series) -> pl.Series:
    """The text with every secret in it replaced by `***`."""
    suspects = text.str.contains(_HAS_CLUE).arg_true()
    if suspects.is_empty():
        return text
    cleaned = text.gather(suspects)
    for pattern in PATTERNS:
        cleaned = cleaned.str.replace_all(f"(?i){pattern}", f"${{1}}{MASK}${{2}}")
    return text.clone().scatter(suspects, cleaned)


def masked_text(text: str) -> str:
    """One string with its secrets masked."""
    return str(masked(pl.Series([text]))[0])


def masked_map(mapping: pl.Series) -> pl.Series:
    """The map with secrets masked inside values, and whole values masked under a secret's name."""
    entries = mapping.map.entries()
    flat = entries.explode(keep_nulls=False).struct.unnest()
    names = flat["key"].unique()
    secret_names = names.filter(names.str.contains(SECRET_NAME))
    if secret_names.is_empty() and not flat["value"].str.contains(_HAS_CLUE).any():
        return mapping
    key, value = pl.element().struct["key"], pl.element().struct["value"]
    safe = (
        pl.when(key.is_in(secret_names.implode()) & value.is_not_null())
        .then(pl.lit(MASK))
        .otherwise(value.map_batches(masked, pl.String, is_elementwise=True))
    )
    return entries.list.eval(pl.struct(key=key, value=safe)).cast(TEXT_MAP)


def without_secrets(frame: pl.DataFrame) -> pl.DataFrame:
    """Mask every column of observations, log lines or problems that holds free text."""
    texts = ("message", "reason", "error_message", "error_hint", "source", "target", "item")
    return frame.with_columns(
        *(masked(frame[name]) for name in texts if name in frame),
        *(masked_map(column) for column in frame if column.dtype == TEXT_MAP),
    )
