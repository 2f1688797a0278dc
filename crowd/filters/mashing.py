"""Patterns for keyboard mashing, built from lists of what real words look like.

RE2 has neither negation nor back-references, so "anything but these" and "the same again" are spelt out here.
Nearly every pattern spans the whole field: one odd word or code must not condemn an ordinary sentence.
"""

import string
from functools import cache
from itertools import groupby

_ROWS = ("qwertyuiop", "asdfghjkl", "zxcvbnm")
_CONSONANTS = "bcdfghjklmnpqrstvwxz"
_VOWEL = "[aeiouy]"
_KEY = "[a-z,./;]"
_LETTER = "(?:[,./;]*[a-z][,./;]*)"

# The consonants that may begin a word, end one, or be one. Each may be drawn out, as in "shhh" and "yesss".
_BEGINNINGS = (
    "b bl br c ch chl chr cl cm cr d dr dw f fl fr g gh gl gn gr h hdm j k kn kr l lm m n p ph phr pl pr ps q r rh "
    "s sc sch scr sh shr sk sl sm sn sp sph spl spr sq st str sw t th thr tr ts tsh tw v vr w wh wr x xb z "
    "cz fj kh kl mk mn phl pn pt schl schm schn scl thw"
)
_ENDINGS = (
    "b bs bt bts c ch chs ck cks cs ct cts d ds dth f fs ft fth fts g gh ghs ght ghth ghts gm gn gns gs h hs k ks "
    "l lb lbs lch ld lds lf lk lks lm lms lp lps ls lsh lt lth lts m mb mbs mn mns mp mph mps mpt mpts ms mth "
    "n nc nch nct nd nds ng ngs ngth ngths nk nks ns nt nth nths nts nx p ph phs ps pt pth pts "
    "r rb rbs rc rch rd rds rf rfs rg rgh rk rks rl rld rls rm rms rmth rn rns rnt rp rps rs rsh rst rt rth rts "
    "s sh sk sks sm sms sn snt sp sps st sts t tch th thm ths ts tz w wd wds wk wl wls wn wns ws wth x xt xth xts z "
    "dnt ldnt dst dths fths ghths hn cht lc lfs ln lpt ltz mphs mpts ncts nst ntz rchs rgs rld rlds rpt rsts rtz "
    "sc scs thms tsch wks wt wth xth chts gms gst lst ndth ngst pths rths wths"
)
_VOWELLESS = (
    "bbc bbqs br c cctv cds cn d dvds gr hd hdtv hm hmph html k lcd lg mhm mph mr mrs mtv nfl nvm pcs pft ph pls plz "
    "psh pst sh tch thx tsk tvs vhs z"
)

# Pairs and triples that hardly any English word holds.
_ODD = (
    "[bcfghjkmpqtvw]x|[cfghjkpqwxz]v|bv[b-df-hj-z]|[cfghjmvwxz]j|[bfhjkmpsvxw]z|[bfgjkpqtvwyz]q[a-z]|q[a-pr-tv-z]|[dsr]x"
    "|j[b-df-hk-np-tv-z]|v[bcfghkmnpt]|c[bfgpw]|f[gkmp]|fc[b-z]|z[cdfghnrst]|x[dgkmnrsz]|[vx]w|vd[a-z]|u[hw][b-df-gj-np-tv-z]"
    "|[bfhjkptvxz]d[bcfgjkmnpstv]|sd[fgjkls]|[bdghjkpstvxz]f[bdghjks]|[bfhjkpstvxz]g[bdfjks]|[bdfghjptvxz]k[bdfgjs]"
    "|[dfgjks]l[dfgjks]|[dfjk]h[dfgjks]|iuy|uyu|yuy|uiu|iui|oio|ioi|oiu|iuo|uio[a-tv-z]|yiu|iy[b-np-tv-z]|wew|wrw|[wy]q|[hkpt]j[ei]|y[hw]y"
    "|[b-df-hj-np-t][jqvx][b-df-hj-np-tvwz]|[b-df-hj-np-s]z[b-df-hj-np-tvw]|[vz][bdlprw][b-df-hj-km-np-rtv-xz]"
    "|x[bflp][b-dfgjkmnpstw]|(?:[bghkp][cdf]|[cf][bdgp]|[bfghp]k)[bdgjmnpvw]|[b-dfkp][mnrw][bcdfgkpt]|[bcfgkp]l[bcdfgkmnpt]"
    "|[bdfgkmnp][b-dfgklmnprw]{2}[b-dgjknpv]|[b-df-hj-np-tv-xz]{6}[aeiou]|[b-df-hj-np-tvwz]y[jqvy][b-df-hj-np-tvw]"
    "|[jq]y|iw[b-df-hj-np-tv-z]|ih[b-df-gj-np-tv-z]"
)
_ODD_START = (
    "[dfghjkmnrvxz][bcfgjkpqstx]|[bcfghjklmnrz]d|[bhjlnrvxz][nw]|[hjlnrvxz][lr]|[jlnvxz]h|[dfgjkvxz]m|[ltw][cdfgjkpq]|s[bdfgjxz]|[bcp][gjkz]"
    "|y[b-df-hj-np-tv-z]|w[bmnstz]|aa|u[aeio]"
)
_ODD_END = "[b-df-hj-np-tv-xz][jvwx]|[a-z]j|[aeiou][qv]|[dfghjkpvz][bcdk]|[dghjksv]f|[fhjksv]g|[dfghjks]l|sd|[fjk]h|aa"

# Letters that stand beside kana in real Japanese: sizes, laughter, and abbreviations with no vowel.
_BESIDE_KANA = (
    "b l m s t w x bbq bgm bmw bs cd cg cm dj dm dvd gps gw hp jr kfc kg km ml mv ng nhk pc pdf pk pr pv qr sd sf sl "
    "sns tbs tv vr vs wc xl xs"
)
_HIRAGANA = "".join(map(chr, range(ord("ぁ"), ord("ゖ"))))
_KATAKANA = "".join(map(chr, range(ord("ァ"), ord("ヶ"))))
_KANA = "[ぁ-ゖー、。・]"
# An IME turns every vowel into kana, so a field that holds a, e, i, o or u was not mashed through one.
_IME = "[ぁ-ゖー、。・「」;:@ b-df-hj-np-tv-z]"


def _class(letters: str) -> str:
    """Return a character class of the letters, with ranges where they are shorter."""
    runs = (
        [letter for _, letter in run] for _, run in groupby(enumerate(letters), lambda pair: ord(pair[1]) - pair[0])
    )
    return "[" + "".join(f"{run[0]}-{run[-1]}" if len(run) > 2 else "".join(run) for run in runs) + "]"


@cache
def other_than(words: str, alphabet: str) -> str:
    """Return a pattern for every run of the alphabet's letters except the words, however far they are drawn out."""
    allowed = {"".join(letter for letter, _ in groupby(word)) for word in words.split()}

    def branches(prefix: str) -> tuple[str, str]:
        """Return patterns for what leaves the words after this prefix, and for what stops short of a word."""
        onward = sorted({word[len(prefix)] for word in allowed if word.startswith(prefix) and word != prefix})
        strays = "".join(letter for letter in alphabet if letter not in onward and letter != prefix[-1:])
        leaving, stopping = [_class(strays)] if strays else [], []
        for letter in onward:
            leaves, stops = branches(prefix + letter)
            leaving.append(f"{letter}+{leaves}")
            if prefix + letter not in allowed:
                stopping.append(f"{letter}+{stops}?" if stops else f"{letter}+")
            elif stops:
                stopping.append(f"{letter}+{stops}")
        return _any(leaving), _any(stopping)

    leaves, stops = branches("")
    return _any([f"{leaves}{_class(alphabet)}*", *([stops] if stops else [])])


def _any(choices: list[str]) -> str:
    return f"(?:{'|'.join(choices)})" if choices else ""


def _runs(length: int, rows: tuple[str, ...] = _ROWS) -> list[str]:
    return [keys[at : at + length] for row in rows for keys in (row, row[::-1]) for at in range(len(row) - length + 1)]


def repeated_characters() -> tuple[str, ...]:
    # Mmmm, ooo, おおお and ははは are things people say, so they get more room.
    spoken = "mozいうえおはふへほハフ"
    plain = [key for key in string.ascii_lowercase + string.digits + _HIRAGANA + _KATAKANA if key not in spoken]
    repeats = [f"{key}{{3,}}" for key in plain if not key.isdigit()] + [f"{key}{{4,}}" for key in "0123456789zいう"]
    repeats += [f"{key}{{6,}}" for key in spoken]
    return (f"^{_any(repeats)}[.。]*$",)


def keyboard_runs() -> tuple[str, ...]:
    in_words = ("wert", "erty", "trew")
    top = [run for run in _runs(4, _ROWS[:1]) if run not in in_words] + ["werty"]
    return (
        "|".join(_runs(4, _ROWS[1:])),
        f"^{_KEY}*{_any(top)}{_KEY}*$",
        f"^{_any([*_runs(3), *in_words])}+[,./;]*$",
    )


def latin_mashing() -> tuple[str, ...]:
    beginning = other_than(_BEGINNINGS, _CONSONANTS)
    ending = other_than(_ENDINGS, _CONSONANTS)
    home_row_words = "as ad ads all alas ask asks dad dads fad fall falls flask flasks lad lads lass sad salad salads"
    home_row_words += " salsa flak alfalfa alaska dallas la lala lalala"
    vowelless = f"{_VOWELLESS} {_BESIDE_KANA}"
    odd_word = f"(?:{_KEY}*(?:{_ODD}|[,./;][a-z]|;){_KEY}*|(?:{_ODD_START}){_KEY}+|{_KEY}+(?:{_ODD_END})[,./;]*)"
    # Not "and", "or" or "the", which may join two real abbreviations.
    any_word = f"(?:{_KEY}{{4,}}|[b-su-z]{_KEY}{{2}})"
    return (
        f"^{beginning}{_VOWEL}{_LETTER}+$",
        f"^{_LETTER}+{_VOWEL}{ending}[,./;]*$",
        # Four letters at least: most shorter words with an odd pair are abbreviations.
        f"^(?:{_LETTER}*(?:{_ODD}){_LETTER}{{2,}}|{_LETTER}+(?:{_ODD}){_LETTER}+|{_LETTER}{{2,}}(?:{_ODD}){_KEY}*)$",
        f"^{other_than(vowelless, _CONSONANTS)}$",
        f"^{other_than(home_row_words, 'adfjkls')}$",
        f"^(?:{_KEY}*[a-z];|[,/;]|{_KEY}*(?:,[./]|[./],|\\./|/\\.)){_KEY}*$",
        f"^(?:{any_word} )?{odd_word}(?:(?: {any_word})? {odd_word})+(?: {any_word})?$",
        f"^(?:{_any(_runs(3))}+ ?){{2,}}$",
    )


def ime_mashing() -> tuple[str, ...]:
    stray = other_than(_BESIDE_KANA, "bcdfghjklmnpqrstvwxyz")
    latin = "[b-df-hj-np-tv-z]"
    return (
        f"^(?:{_IME}*{_KANA}){stray}(?:[ぁ-ゖー、。・;]{_IME}*)?$",
        f"^{stray}{_KANA}{_IME}*$",
        # A size or an abbreviation follows a particle. It does not follow just any kana.
        f"^(?:あ|{_IME}*(?:[^ゃ]あ|[ぁぃぅぇぉうえおさざせぜだっふゔ]))[blmstx](?:{_KANA}{_IME}*)?$",
        f"^(?:w|(?:{_IME}*{_KANA})?[blmstx])[あ-おきく-ごすぜ-たち-ぢつづてどぬねば-めゆら-わん・]{_IME}*$",
        f"^{_IME}*(?:{latin}{_KANA}+){{3}}[b-df-hj-np-tvx-z]{_IME}*$",
        f"^(?:[ぁぃぅぇぉゃゅょ]|っ[^てとす]|{_IME}*(?:;|く[ぁぃぇぉ]|ゔ[ぁぃぇぉ]|[んっ、。・a-z][ぁぃぅぇぉ])){_IME}*$",
        "^(?:[あいうえお]{6,}|(?:ゆいお|ぽいう|ちゅいお?|おいう)+)$",
        # The top and home rows of a keyboard in kana mode.
        "たていすか|ちとしはき|としはきく|つさそひこ",
    )
