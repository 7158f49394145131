"""The licence that an export's card may claim."""

from collections.abc import Iterable

# The Hub refuses a card with any other. These are its ids that datasets use.
_HUB_IDS = frozenset(
    """
    afl-3.0 agpl-3.0 apache-2.0 artistic-2.0 bsd bsd-2-clause bsd-3-clause bsd-3-clause-clear
    bsl-1.0 c-uda cc cc-by-2.0 cc-by-2.5 cc-by-3.0 cc-by-4.0 cc-by-nc-2.0 cc-by-nc-3.0 cc-by-nc-4.0
    cc-by-nc-nd-3.0 cc-by-nc-nd-4.0 cc-by-nc-sa-2.0 cc-by-nc-sa-3.0 cc-by-nc-sa-4.0 cc-by-nd-4.0
    cc-by-sa-3.0 cc-by-sa-4.0 cc0-1.0 cdla-permissive-1.0 cdla-permissive-2.0 cdla-sharing-1.0
    ecl-2.0 epl-1.0 epl-2.0 etalab-2.0 eupl-1.1 eupl-1.2 gfdl gpl gpl-2.0 gpl-3.0 isc lgpl lgpl-2.1
    lgpl-3.0 lgpl-lr mit mpl-2.0 ms-pl ncsa odbl odc-by openmdw-1.0 openrail openrail++ osl-3.0 pddl
    unlicense wtfpl zlib
    """.split()  # noqa: SIM905
)


def hub_license(licenses: Iterable[str | None]) -> str | None:
    """None unless every episode has one, and "other" unless they all have just the same id."""
    stated = {(name or "unknown").strip().lower() for name in licenses}
    if "unknown" in stated:
        return None
    return stated.pop() if len(stated) == 1 and stated <= _HUB_IDS else "other"
