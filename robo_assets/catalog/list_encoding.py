"""Keeps an exclusions.csv or an edits.csv readable that Excel saved as its plain "CSV".

Labs have stored such files since 1.0.0. The next command that writes one turns it into UTF-8.
"""

from pathlib import Path

from robo_assets.core.errors import BadInput
from robo_assets.core.findings import Finding, warning
from robo_assets.formats.text import UnknownEncoding, read_text


def list_encoding(path: Path) -> str | None:
    """The encoding to read the list in. None leaves that to the file."""
    return "windows-1252" if encoding_warning(path) else None


def encoding_warning(path: Path) -> Finding | None:
    """Tells that the list is taken for Windows-1252, if it is."""
    try:
        read_text(path)
    except UnknownEncoding as refusal:
        guess = "The file was read as Windows-1252, so letters outside ASCII may be wrong."
        cause = f"{refusal.finding.cause} {guess}"
        return warning("text_encoding_guessed", path, cause, refusal.finding.remedy)
    except BadInput:
        pass  # whatever reads the list's lines reports that
    return None
