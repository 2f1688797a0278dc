"""The filter rules that a project starts with."""

from crowd.filters import mashing
from crowd.filters.rules import TURNS, Rule
from formats.words import base_language

# Real text that looks like junk. The rules take these patterns as `unless`, so they tell case apart.
_LAUGHS = (
    "5{3,}",  # Thai
    "23{2,}",  # Chinese
    "6{3,}",  # Chinese praise
    "8{3,}",  # Japanese and Chinese applause
    "w{2,}",  # Japanese
    "く{3,}|ク{3,}|け{3,}|ケ{3,}|ひ{3,}|ヒ{3,}|ヘ{3,}|ホ{3,}|ふ{3,}|フ{3,}|は{3,}|ハ{3,}|へ{3,}|ほ{3,}",
    "k{3,}|(?:rs){2,}r?|(?:hue){2,}",  # Portuguese, and Korean in Latin letters
    "h{3,}",  # Arabic and Chinese
    "(?:j+a+){2,}j?|(?:je){2,}|(?:ji){2,}|(?:js){2,}j?",  # Spanish
    "(?:wk){2,}w?",  # Indonesian
    "(?:xa){2,}x?",  # Greek and Russian
    "a?(?:h+[aeio]+){2,}h?",
    "mdr+|ptdr+",  # French
    "xd+|lo+l|lmf?ao+|rofl",
)
LAUGHTER = f"(?i)^(?:{'|'.join(_LAUGHS)})[.!?+~。 ]*$"

# Words of any language that happen to run along a keyboard row.
KEYBOARD_WORDS = "(?i)^(?:tre|poi|wer|wert|ert)[.,]*$"

_WORDS = (
    "aka|aztec|excerpts|fjords?|francs|govt|ltd|phd|rendezvous|ska|suvs?|twelfth|"
    "ft|gb|ghz|hr|hrs|kb|khz|kw|kwh|lbs?|mb|mg|mhz|mpg|pm|rpm|tb|tbsp|tsp"
)
_JAPANESE_SLANG = "gkbr|ktkr|kwsk|wktk"
_JAPANESE_ABBREVIATIONS = "dqn|dv|fw|gj|gk|jc|jk|ksk|ky|mjk|mvp"
_CHAT = (
    "afaik|afk|bbl|bff|brb|btw|dw|ffs|fml|ftw|fwiw|fyi|gg|ggwp|gj|gl|glhf|gm|gn|gtg|hbd|hbu|hmu|idc|idk|iirc|ikr|jk|kk|"
    "kthx|lmk|nbd|ngl|np|nsfw|nw|ofc|omfg|omw|ppl|rly|rn|smh|srsly|sry|tbd|tbf|tbh|thnx|tldr|tmrw|ttfn|ttyl|tysm|tyvm|"
    "wdym|wtf|wth|wyd|yw"
)
_CONSONANT = "[b-df-hj-np-tv-xz]"
LATIN_WORDS = (
    # Abbreviations: NBC, SUVs, PK/FK.
    r"^(?:[A-Z]{1,5}s?|[A-Z]{1,4}(?:[ ,./&-]+[A-Z]{1,4}){1,2})\pP*$",
    # Names that can be pronounced: Mazda, McDonald.
    rf"^(?:Ma?c)?(?:[A-Z]{_CONSONANT}{{0,3}}[aeiouy]|[AEIOU])[aeiouy]?(?:{_CONSONANT}{{1,3}}[aeiouy]{{1,2}})*"
    rf"{_CONSONANT}{{0,3}}\pP*$",
    rf"(?i)^(?:{_WORDS}|{_CHAT}|{_JAPANESE_SLANG}|{_JAPANESE_ABBREVIATIONS})\pP*$",
)

_PARTICLES = (
    "[はがをにでとのもへやねよ]|って|っぽ|から|まで|より|だ[しなよねかっろけ]|じゃ|かな|かも|なら|なの|なん|みた|みる|みて|"
    "す[るぎ]|し[たてなよま]|され|ある|あっ|ない"
)
_NOT_LATIN = "[^a-z;]"
JAPANESE_WITH_LATIN = (
    # An IME leaves small letters behind, so capitals were meant: まあDVもあったしね.
    "(?:^|[^A-Za-z])[A-Z]{1,5}(?:s|w+)?(?:$|[^A-Za-z])",
    # One short abbreviation in small letters, which a particle joins to the rest of a sentence.
    f"^(?:{_NOT_LATIN}*[a-z]{{1,3}}(?:{_PARTICLES}){_NOT_LATIN}{{3,}}"
    f"|{_NOT_LATIN}{{3,}}[a-z]{{2,3}}(?:{_PARTICLES}){_NOT_LATIN}*)w*$",
    # Laughter within a sentence, and net slang.
    f"^{_NOT_LATIN}*(?:w{{2,}}{_NOT_LATIN}*)+$",
    rf"^(?:おk|うp|{_JAPANESE_ABBREVIATIONS}|{_NOT_LATIN}*(?:{_JAPANESE_SLANG}))(?:{_PARTICLES}|だ|です|おつ|w|\pP)*$",
    r"^(?:うお+|うえ+|え+|お+|おお+い|いえ+い)\pP*$",
)


_CROSS = "[x×✕✖✗✘☓╳❌❎⨯⨉хχ]"
_DOMAINS = "com|net|org|edu|gov|io|jp|uk|ru|cn|xyz|biz"

# A dialog's turn may honestly be "None." or a bare number, and the paraphrase checks judge it against its template.
_TURNS = (TURNS,)

_ENGLISH_DUMMIES = (
    "no response|no answer|no action|no reply|not applicable|none|nothing|null|nil|na|skip|"
    "dummy|sample|placeholder|foo|foobar|foo bar|abc|abcd|abcde|abcdef|abcdefg|xyz|blah|blah blah|blah blah blah"
)
_JAPANESE_DUMMIES = (
    "バツ|ばつ|罰|なし|ナシ|無し|特になし|特に無し|とくになし|何もしない|なにもしない|該当なし|回答なし|反応なし|"
    "無回答|テスト|てすと|ダミー|だみー|サンプル|ほげ|ほげほげ|あいう|あいうえ|あいうえお|かきくけこ|あかさたな|"
    "あいうえおかきくけこ"
)


def _whole_field(choices: str) -> str:
    """Return a pattern for a field that holds only one of the choices, perhaps in quotes."""
    return rf"^[\pP ]*(?:{choices})[\pP ]*$"


def _neutral_rules() -> list[Rule]:
    return [
        Rule("Dummy: x or n/a", "pattern", (_whole_field(f"(?:{_CROSS} ?)+|n ?/ ?a|n\\.a"),), except_fields=_TURNS),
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
            unless=(LAUGHTER,),
        ),
        Rule("One character repeated", "pattern", mashing.repeated_characters(), unless=(LAUGHTER,)),
        Rule("Keyboard row", "pattern", mashing.keyboard_runs(), unless=(KEYBOARD_WORDS,)),
    ]


def default_rules(language: str) -> list[Rule]:
    """Return a language's default rules. English and Japanese share one set, as their workers mix the two."""
    if base_language(language) not in ("en", "ja"):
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
            (_whole_field(r"(?:test(?:ing)? ?)+\d*|lorem ipsum.*"), "^(?:あ|a(?: ?a)*|(?:ab){2,})$"),
            except_fields=_TURNS,
        ),
        Rule(
            "Mashing: Latin letters",
            "pattern",
            mashing.latin_mashing(),
            unless=(LAUGHTER, KEYBOARD_WORDS, *LATIN_WORDS),
            unless_word=True,
        ),
        Rule("Mashing: through a Japanese IME", "pattern", mashing.ime_mashing(), unless=JAPANESE_WITH_LATIN),
    ]


def is_dummy_rule(name: str) -> bool:
    """Whether reports count a rule's hits as dummy answers, which they tell by the rule's name."""
    return name.lower().startswith("dummy")
