"""Units are never converted. They only say which numbers cannot stand together as written."""

import re
import unicodedata
from collections.abc import Iterable

_SYMBOL = (
    r"(?:[GMkcmµμun]?(?:m|g|s|A|K|mol|N|Nm|Pa|J|W|Wh|V|Hz|F|H|T|C|S|Ω|[Oo]hm|bar|rad|eV|[lL])"
    r"|°[CF]?|deg[CF]?|%|‰|rpm|min|h|t|in|ft|lbf?|psi|dB|ppm|ksi|psf|atm|sec|1"
    r"|(?i:(?:milli|centi|kilo)?(?:met(?:er|re)|gram|second|newton|pascal|watt|joule|volt)s?"
    r"|inch(?:es)?|feet|degrees?|radians?|kelvin|celsius|kips?|percent|pct))(?:\^?[-−]?[\d²³])?"
)
UNIT = re.compile(rf"[(\[].*[)\]]|[-–—]|{_SYMBOL}(?:[ /*·.(]+{_SYMBOL}\)?)*")
# A spread in these is not in its quantity's own units, unless the quantity is in them too.
RELATIVE = re.compile(r".*(?:[%‰]|ppm|[2-9](?:σ|sigma))|rel(?:ative)?", re.I)
# What brackets hold when they state no unit, but only repeat the column's name.
_GLOSSES = {"", "-", "–", "—", "1", "μ", "mu", "σ", "1σ", "sigma", "sd", "incl", "excl", "a", "b"}


def normalised(text: str) -> str:
    """Spell a unit one way. Case stays, since it tells milli from mega."""
    plain = re.sub(r"^[(\[](in )?|[)\]]$|[\s^.]", "", unicodedata.normalize("NFKC", text).strip())
    if re.fullmatch(r"(?i)per?cent(age)?|pct|prozent", plain):
        return "%"
    return "" if plain in _GLOSSES else plain


def disagreement(values: Iterable[str], spreads: Iterable[str] = ()) -> list[str]:
    """Return the units of one quantity's ``values`` and ``spreads`` if they differ, or else []."""
    own, others = set(values) - {""}, set(spreads) - {""}
    if {unit.lower() for unit in own} in ({"lb", "ub"}, {"min", "max"}):
        return []
    if own & {"°C", "degC"}:  # A difference in kelvins is the same number.
        others -= {"K"}
    if not own and any(map(RELATIVE.fullmatch, others)):
        own = {"its own units"}
    return sorted(own | others) if len(own | others) > 1 else []
