"""The rules that a project starts with."""

from crowd.filters import mashing, real_text
from crowd.filters.rules import Rule

_CROSS = "[x×✕✖✗✘☓╳❌❎⨯⨉хχ]"
_DOMAINS = "com|net|org|edu|gov|io|jp|uk|ru|cn|xyz|biz"

# A dialog's turn may honestly be "None." or a bare number, and the paraphrase checks judge it against its template.
_TURNS = ("turns",)

_ENGLISH_DUMMIES = (
    "no response|no answer|no action|no reply|not applicable|none|nothing|null|nil|na|skip|"
    "dummy|sample|placeholder|foo|foobar|foo bar|abc|abcd|abcde|abcdef|abcdefg|xyz|blah|blah blah|blah blah blah"
)
_JAPANESE_DUMMIES = (
    "バツ|ばつ|罰|なし|ナシ|無し|特になし|特に無し|とくになし|何もしない|なにもしない|該当なし|回答なし|反応なし|"
    "無回答|テスト|てすと|ダミー|だみー|サンプル|ほげ|ほげほげ|あいう|あいうえ|あいうえお|かきくけこ|あかさたな|"
    "あいうえおかきくけこ"
)


def _whole(choices: str) -> str:
    """A pattern for a field that holds only this, perhaps in the quotes that instructions put round it."""
    return rf"^[\pP ]*(?:{choices})[\pP ]*$"


def _neutral_rules() -> list[Rule]:
    return [
        Rule("Dummy: x or n/a", "pattern", (_whole(f"(?:{_CROSS} ?)+|n ?/ ?a|n\\.a"),), except_fields=_TURNS),
        Rule(
            "Web address",
            "pattern",
            (
                r"(?:https?|ftp)://",
                r"www\.[a-z0-9-]+\.[a-z]",
                rf"[a-z0-9]\.(?:{_DOMAINS})(?:$|[^a-z0-9\p{{Latin}}])",
                r"[a-z0-9]\.[a-z]{2}/[a-z0-9]",
            ),
        ),
        Rule("Symbols only", "pattern", (r"^(?:[^\pL\pN]|ー)+$",), except_fields=_TURNS),
        # Counts, years and round prices are answers; five digits that do not end in 00 are not.
        Rule(
            "Digits only",
            "pattern",
            (r"^\d{3,}(?:[1-9]\d|\d[1-9])$", r"^(?:0\d{3,}|1234?|\d{9,})$"),
            except_fields=_TURNS,
            unless=(real_text.LAUGHTER,),
        ),
        Rule("One character repeated", "pattern", mashing.repeated_characters(), unless=(real_text.LAUGHTER,)),
        Rule("Keyboard row", "pattern", mashing.keyboard_runs(), unless=(real_text.KEYBOARD_WORDS,)),
    ]


def default_rules(language: str) -> list[Rule]:
    """English and Japanese share one set, since their workers borrow each other's words and each other's junk."""
    if language.strip().lower().replace("_", "-").split("-")[0] not in ("en", "ja"):
        return _neutral_rules()
    return [
        *_neutral_rules(),
        Rule("Dummy: English", "exact", tuple(_ENGLISH_DUMMIES.split("|")), except_fields=_TURNS),
        Rule("Dummy: Japanese", "exact", tuple(_JAPANESE_DUMMIES.split("|")), except_fields=_TURNS),
        Rule(
            "Dummy in quotes",
            "pattern",
            (rf"^[\"'“‘「『(\[](?:{_ENGLISH_DUMMIES}|{_JAPANESE_DUMMIES})\pP*$",),
            except_fields=_TURNS,
        ),
        # A bare あ is filler, but あ! is an answer, which an exact rule could not tell apart.
        Rule(
            "Filler",
            "pattern",
            (_whole(r"(?:test(?:ing)? ?)+\d*|lorem ipsum.*"), "^(?:あ|a(?: ?a)*|(?:ab){2,})$"),
            except_fields=_TURNS,
        ),
        Rule(
            "Mashing: Latin letters",
            "pattern",
            mashing.latin_mashing(),
            unless=(real_text.LAUGHTER, real_text.KEYBOARD_WORDS, *real_text.LATIN_WORDS),
        ),
        Rule("Mashing: through a Japanese IME", "pattern", mashing.ime_mashing(), unless=real_text.JAPANESE_WITH_LATIN),
    ]


def is_dummy_rule(name: str) -> bool:
    """Reports count what such a rule hits with the dummies, and not with the patterns."""
    return name.lower().startswith("dummy")
