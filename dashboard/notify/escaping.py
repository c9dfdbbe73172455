"""Makes an agent's text safe for any chat app or mail reader.

Each service has its own markup and its own escapes, or none. So the characters that any of them acts on are swapped
for ones that look alike, and mean nothing.
"""

import re

from dashboard.trace.secrets import mask

_LOOKALIKES = str.maketrans("@#<>&*`~|\\[]{}。．｡", "＠＃‹›＆∗ˋ∼∣⧵［］｛｝․․․")
_IN_CONTEXT = {
    re.compile(r"\.(?=\S)"): "․",  # Apps make a link of a bare host name.
    re.compile(r":(?=\S)"): "꞉",  # Schemes and :emoji:.
    re.compile(r"(?<![^\W_])_|_(?![^\W_])"): "＿",  # Inside a word, as in a tool's name, it is not emphasis.
}


def escape_for_alert(text: str, longest: int) -> str:
    """One line of at most `longest` characters, with no credential, mention, markup, link or invisible character."""
    line = " ".join(mask(text).split(maxsplit=longest))
    if len(line) > longest:
        line = line[: longest - 1] + "…"
    line = "".join(character if character.isprintable() else "�" for character in line).translate(_LOOKALIKES)
    for pattern, lookalike in _IN_CONTEXT.items():
        line = pattern.sub(lookalike, line)
    return line
