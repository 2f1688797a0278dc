"""Patterns for real text that looks like junk. The default rules take them as `unless`, so they tell case apart."""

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
