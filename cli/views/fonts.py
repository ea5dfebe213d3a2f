"""Installed fonts for the characters that matplotlib's own lacks."""

from collections.abc import Iterable
from contextlib import suppress

from matplotlib import font_manager

from recli.cli.views.output import note

_USUAL = "DejaVu Sans"
_SHOWN = 8


def families_for(texts: Iterable[str]) -> list[str]:
    """matplotlib takes each character from the first that has it. A note names any left over."""
    wanted = {ord(sign) for text in texts for sign in text if sign.isprintable()}
    families, missing = [_USUAL], wanted - _characters(font_manager.findfont(_USUAL))
    # matplotlib's own list of fonts is cached, and would lack one that was installed since.
    paths = sorted(font_manager.findSystemFonts(), key=_plainest_first) if missing else []
    for path in paths:
        with suppress(OSError, RuntimeError, NotImplementedError):  # such as a bitmap font
            if found := missing & _characters(path):
                font_manager.fontManager.addfont(path)
                families.append(font_manager.get_font(path).family_name)
                if not (missing := missing - found):
                    break
    if missing:
        signs = " ".join(f"{chr(code)} (U+{code:04X})" for code in sorted(missing)[:_SHOWN])
        note(
            f"No installed font has {len(missing):,} of the characters, so a picture may show "
            f"boxes for them: {signs}. Install one that does, such as Noto Sans CJK or Noto Sans "
            "(on Debian, fonts-noto-cjk and fonts-noto-core), and run this again.",
            "yellow",
        )
    return families


def _characters(path: str) -> set[int]:
    return set(font_manager.get_font(path).get_charmap())


def _plainest_first(path: str) -> tuple[bool, bool, str]:
    is_styled = any(word in path.lower() for word in ("bold", "italic", "oblique", "serif", "mono"))
    return is_styled, "sans" not in path.lower(), path
