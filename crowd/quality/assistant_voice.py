"""Telling text in an AI assistant's voice, such as "As an AI language model, I…", in each shipped language.

The patterns ask for an assistant that speaks of itself, or that hands over the text it was asked for. Politeness and
the mere mention of AI are not enough, since workers play shop assistants and talk about anything. Every language is
tried on every text, because a chatbot may answer in another language than the project's.
"""

import re
from collections.abc import Sequence
from functools import cache

from crowd.filters.re2_patterns import PatternSet
from crowd.kinds import AnswerData, TaskKind
from crowd.questions import Question
from formats.text import normalise

# The patterns are in RE2's syntax, and read what `_plain` returns: no capitals, and | for a line break.
_START = r"(?:^|[.,!?:;|()\"“«„「。、،؟¡¿—–-] ?)"
_END = r" ?(?:$|[.,!?:;|()\"”»“」。、،؟…—–])"
# A few words of one sentence.
_GAP = r"[^.!?。؟|]{0,30}"
_CHATBOT = "(?:chatgpt|chat gpt|gpt-[0-9.o]+)"
_MAKER = "(?:openai|anthropic|google|meta|microsoft|mistral|deepseek|alibaba|xai)"


def _english() -> list[str]:
    model = (
        r"(?:(?:large |ai[ -]|ai[ -](?:based|powered) |artificial intelligence |text-based (?:ai )?)+"
        r"(?:language model|model|assistant|chatbot|system)|language model|llm)"
    )
    itself = rf"an? (?:helpful |text-based )?(?:{model}|ai|a\.i\.|artificial intelligence|chatbot)"
    made = "(?:developed|created|trained|made|designed|built|programmed)"
    start = f"(?:{_START}|(?:but|and|because|since|that|so|sorry|however|unfortunately) )"
    cannot = "(?:can't|cannot|can not|am unable to|am not able to|(?:don't|do not) have the (?:ability|capability) to)"
    inner = "(?:feelings|emotions|opinions|experiences|preferences|beliefs)"
    handed = (
        "(?:paraphrases?|(?:paraphrased|rephrased|reworded|rewritten) (?:version|sentence|text|dialog|dialogue|turn)s?)"
    )
    return [
        rf"{start}as {itself}(?: {made} by [a-z ]+)?,? (?:i|my)\b",
        rf"{start}as an? {model}(?:{_END}| {made} )",
        r"\bas an ai language model,? i\b",
        rf"{start}i am (?:just |only |merely |simply )?{itself}(?:{_END}| (?:and|so|but|without|with no|{made}) )",
        rf"\bi am (?:{_CHATBOT}{_END}|(?:claude|gemini|copilot), {itself})",
        rf"\bi (?:was|am) (?:trained|created|developed) by {_MAKER}{_END}",
        r"\bmy (?:knowledge|training(?: data)?) cut-? ?off\b",
        r"\bas of my (?:last|latest) (?:knowledge|training) (?:update|data)",
        r"\bmy training data only (?:goes|extends|includes information) up",
        rf"\bi {cannot} (?:directly )?(?:view|process|analy[sz]e|interpret|see or \w+) (?:or \w+ )?images\b",
        r"\bi (?:don't|do not) have (?:the (?:ability|capability) to (?:see images|browse the internet)|a physical "
        r"(?:body|form))",
        rf"\bi (?:don't|do not) (?:have|possess) personal {inner}(?:,| or| and) (?:personal )?{inner}",
        r"\bsorry,? but i (?:can't|cannot) (?:(?:assist|help|comply) with (?:that|this) request|assist with that\.?$)",
        rf"{_START}here(?:'s| is| are) (?:an?|the|your|some|a few|two|three) (?:possible |natural )?{handed}\b",
        rf"{_START}here(?:'s| is| are) (?:an?|one|some|a few|two|three) (?:possible|natural|suitable|sample|suggested)"
        rf" (?:verbal )?(?:responses?|repl(?:y|ies)|utterances?){_GAP}:",
        rf"(?:^|\| ){_CHATBOT} said:",
    ]


def _german() -> list[str]:
    model = "(?:(?:ki|ai)[- ]?(?:sprachmodell|modell|assistent(?:in)?|system|chatbot)|(?:grosses )?sprachmodell)"
    itself = f"(?:eine? )?(?:{model}|ki|künstliche intelligenz|chatbot)"
    verb = "(?:kann|habe|bin|darf|besitze|verfüge|sehe|empfinde|kenne|weiss)"
    return [
        rf"{_START}(?:aber |doch |und )?als {itself}(?: von {_MAKER})?,? (?:{verb} ich|ist es mir|fehl(?:t|en) mir)\b",
        rf"{_START}als (?:ein )?{model}{_END}",
        rf"\bich (?:{verb} (?:leider )?)?als {itself} (?:kein|nicht|leider|{verb} )",
        rf"{_START}(?:aber )?ich bin (?:leider )?(?:nur |lediglich )?{itself}(?:{_END}| (?:und|ohne|von) )",
        rf"\bda ich (?:nur )?{itself} bin\b",
        rf"\bich bin {_CHATBOT}{_END}",
        r"\bmeine? (?:wissensstichtag|trainingsdaten reichen (?:nur )?bis)",
        r"\bich kann (?:leider )?keine bilder (?:sehen oder \w+|analysieren|verarbeiten)",
        r"\bich habe keine (?:persönlichen|eigenen) (?:meinungen|gefühle) (?:oder|und) (?:gefühle|meinungen|emotionen)",
        r"\bhier ist (?:eine|die) (?:mögliche )?(?:umformulierung|paraphrase|umformulierte (?:version|fassung))",
        rf"\bhier ist eine (?:mögliche|passende|natürliche) (?:antwort|äusserung){_GAP}:",
    ]


def _spanish() -> list[str]:
    ai = "(?:ia|inteligencia artificial)"
    model = f"(?:(?:gran )?modelo (?:de |del )lenguaje(?: grande)?(?: (?:de|basado en) {ai})?|modelo de {ai})"
    itself = f"(?:una? )?(?:{model}|(?:asistente (?:virtual )?de )?{ai}|chatbot)"
    made = "(?:desarrollad|cread|entrenad|diseñad)[oa]"
    as_a = f"{_START}(?:pero )?(?:como|siendo|al ser)"
    return [
        rf"{as_a} {itself}(?: {made} por [a-z]+)?,? (?:yo )?(?:no )?(?:me es|puedo|tengo|soy|estoy|poseo|carezco)\b",
        rf"{as_a} (?:un )?{model}(?:{_END}| {made} )",
        rf"(?:{_START}|pero |porque |ya que )(?:yo )?(?:s[oó]lo )?soy (?:s[oó]lo )?{itself}(?:{_END}| (?:y|{made}) )",
        rf"\bsoy {_CHATBOT}{_END}",
        r"\bmi (?:fecha de corte de conocimiento|última actualización de conocimiento)",
        r"\bno (?:puedo (?:ver ni [a-z]+|analizar|procesar)|tengo la capacidad de (?:ver|analizar)) imágenes",
        r"\bno tengo (?:opiniones|emociones|sentimientos) (?:personales )?ni (?:opiniones|emociones|sentimientos) "
        "personales",
        r"\baquí (?:tienes|tiene|está|hay) (?:una|la) (?:posible )?(?:paráfrasis|versión (?:parafraseada|reformulada))",
        rf"\baquí (?:tienes|tiene|hay) una (?:posible respuesta|respuesta (?:posible|natural|adecuada)){_GAP}:",
    ]


def _french() -> list[str]:
    ai = "(?:ia|intelligence artificielle)"
    model = f"(?:(?:grand )?modèle (?:de langage|de langue|linguistique)(?: (?:d'|basé sur l')?{ai})?|modèle d'{ai})"
    itself = f"(?:une? )?(?:{model}|(?:assistante? (?:virtuel )?(?:d')?)?{ai}|chatbot)"
    made = "(?:développée?|créée?|entraînée?|conçue?)"
    return [
        rf"en tant qu(?:e |'){itself}(?: {made} par [a-z]+)?,? (?:je |j'|il m'|il ne m')",
        rf"{_START}en tant que {model}{_END}",
        rf"(?:{_START}|mais |car |comme )je (?:suis |ne suis qu'){itself}(?:{_END}| (?:et|donc|sans|{made}) )",
        rf"\bje suis {_CHATBOT}{_END}",
        r"\bma (?:date limite de connaissances|dernière mise à jour de(?:s| mes)? connaissances)",
        r"\bje (?:ne peux pas (?:voir (?:ou|ni) [a-z]+|analyser)|n'ai pas la capacité de voir) (?:les |d'|des )images",
        r"\bje n'ai pas d'(?:opinions|émotions) (?:personnelles )?(?:ni|ou) (?:de sentiments|d'émotions|d'opinions)",
        r"\bvoici (?:une|la) (?:paraphrase|reformulation|version (?:paraphrasée|reformulée))",
        rf"\bvoici une réponse (?:possible|naturelle|appropriée){_GAP}:",
    ]


def _japanese() -> list[str]:
    model = "(?:(?:ai|人工知能)の?(?:言語モデル|アシスタント|モデル|チャットボット)|(?:大規模)?言語モデル)"
    itself = f"(?:{model}|ai|人工知能|チャットボット|{_CHATBOT})"
    i_am = "(?:私|わたし|わたくし)は[、,]?"
    being = "(?:として|なので|ですので|のため|であるため|であり|ですから)"
    lacks = "(?:感情|意見|経験|身体|肉体|画像|個人的|リアルタイム|お答え|提供)"
    return [
        f"{i_am}(?:ただの|単なる|あくまで|{_MAKER}{_GAP}(?:た|の))?{itself}(?:です(?:[^かね]|$)|であり|であるため|なので|のため)",
        f"{i_am}(?:{model}|ai|人工知能)として[、,は]",
        f"{_START}{itself}(?:として[、,は]*|としての|である)(?:私|わたし)",
        f"{_START}{model}(?:としては?{_END}|{being}{_GAP}ません)",
        f"{_START}{itself}{being}{_GAP}{lacks}{_GAP}(?:ません|かねます)",
        "私の(?:知識のカットオフ|(?:知識|学習データ|トレーニングデータ)は20[0-9]{2}年)",
        "(?:私は|私には)画像を(?:直接)?(?:見たり|解析する|分析する|認識する)[^。]{0,15}(?:できません|ありません)",
        f"以下(?:は|が|に){_GAP}(?:言い換え|パラフレーズ|(?:応答|返答|発話|回答)の?例){_GAP}(?:です|ます)",
    ]


def _chinese() -> list[str]:
    ai = "(?:ai|人工智能|人工智慧)"
    model = f"(?:{ai}?(?:大型?)?[语語]言模型|{ai}(?:大?模型|助手|助理|聊天[机機]器人))"
    one = f"(?:一[个個名款位种種])?(?:由{_MAKER}{_GAP}的|基[于於]文本的)?"
    return [
        f"[作身][为為]{one}(?:{model}|{ai}),?我",
        f"{_START}[作身][为為]{one}{model}{_END}",
        f"(?:{_START}|但是?|因[为為]|由[于於])我只?是{one}(?:{model}|{ai}|{_CHATBOT})(?:{_END}|[无無]法|[没沒]有|不能)",
        "我的(?:知[识識]|[训訓][练練](?:数据|數據|資料))(?:截止|截至|更新至)",
        "我[无無]法(?:直接)?(?:查看或[^。]{2}|分析|[处處]理)[图圖][片像]",
        "我[没沒]有[个個]人的?(?:情感|感情|[观觀][点點])[或和、]",
        f"以下是{_GAP}(?:改[写寫]|[转轉]述|可能的回[应應答复覆]|回[应應答复覆]示例){_GAP}:",
    ]


def _korean() -> list[str]:
    ai = "(?:ai|인공 ?지능)"
    model = f"(?:(?:{ai} ?|대규모 |대형 )?언어 ?모델|{ai} ?(?:모델|어시스턴트|비서|챗봇|도우미))"
    itself = f"(?:{model}|{ai}|챗봇|{_CHATBOT})"
    being = "(?:로서|으로서|이?라서|이기 때문에|이므로)"
    lacks = "(?:감정|의견|경험|신체|이미지|개인적|실시간)"
    return [
        f"(?:저는|나는|제가) (?:단지 |그저 |{_MAKER}{_GAP} )?{itself}"
        f"(?:{being}|입니다|이에요|예요|일 뿐|이며|이라 |으?로,)",
        f"{_START}{itself}(?:{being}는?|인),? (?:저는|저에게는|제가|나는)",
        f"{_START}{model}{being}(?:{_END}|{_GAP}(?:없습니다|없어요|않습니다|못합니다))",
        f"{_START}{itself}{being}{_GAP}{lacks}{_GAP}(?:없습니다|않습니다|못합니다)",
        "(?:제|저의) (?:지식|학습 데이터)[은는] 20[0-9]{2}년",
        "저는 이미지를 (?:직접 )?(?:보거나|분석할|처리할)[^.]{0,15}없습니다",
        f"다음은 {_GAP}(?:바꿔 쓴|바꾸어 쓴|패러프레이즈|의역한|가능한 (?:응답|답변)|(?:응답|답변) 예시){_GAP}입니다",
    ]


def _arabic() -> list[str]:
    ai = "(?:ال|لل|بال)?ذكاءا? (?:ال)?[اإ]?صطناعيا?"
    model = f"(?:نموذجا? (?:لغويا?|لغة)(?: كبيرا?)?(?: {ai})?|(?:نموذج|مساعد|نظام|برنامج)ا? {ai})"
    itself = f"(?:{model}|{ai})"
    made = "(?:تم|مدرب|من تطوير|طورته|يعمل|قائم)"
    return [
        f'(?:^|[ .،|"«])[وف]?(?:بصفتي|باعتباري|كوني|لكوني|بوصفي) {itself}',
        f"{_START}(?:و?لكن )?ك{itself}،?,? (?:لا [اي]|ليس لدي|ليست لدي|انا|فانا|يمكنني)",
        f"{_START}كنموذج (?:لغوي|لغة)(?: {ai})?{_END}",
        f"(?:{_START}|لكن )(?:انا|انني|لكنني|لانني) (?:مجرد |لست سوى )?{itself}(?:{_END}| (?:ولا|وليس|لا|{made}) )",
        "لا (?:يمكنني|استطيع) (?:تحليل|معالجة|رؤية الصور او تحليل)(?:ها| الصور)",
        "ليست? لدي (?:مشاعر|اراء)(?: شخصية)? او (?:مشاعر|اراء) شخصية",
        f"(?:اليك|فيما يلي) (?:اعادة صياغة|(?:ردا?|اجابة) (?:محتمل|مقترح)){_GAP}:",
    ]


_SPELLINGS = {"’": "'", "‘": "'", "أ": "ا", "إ": "ا", "آ": "ا", "i'm": "i am", "i’m": "i am"}
# Besides those: Markdown's emphasis, Arabic vowel marks, and spaces beside Japanese or Chinese characters.
_WIDE = "[\u3001-\u30ff\u4e00-\u9fff]"
_VARIANTS = re.compile(f"{'|'.join(_SPELLINGS)}|[*_\u0640\u064b-\u0652]| (?={_WIDE})|(?<={_WIDE}) ")
_QUOTED = re.compile(r"\"[^\"]*\"|“[^”]*”|„[^“”]*[“”]|«[^»]*»|「[^」]*」|『[^』]*』|(?<!\w)'.*?'(?!\w)")
_PATTERN_MEMORY = 16 << 20


@cache
def _patterns() -> PatternSet:
    languages = (_english, _german, _spanish, _french, _japanese, _chinese, _korean, _arabic)
    return PatternSet([one for language in languages for one in language()], _PATTERN_MEMORY, case_sensitive=True)


def _plain(text: str) -> str:
    return _VARIANTS.sub(lambda found: _SPELLINGS.get(found[0], ""), normalise(text.replace("\n", " | ")))


def is_in_assistant_voice(text: str) -> bool:
    plain = _plain(text)
    if not _patterns().search(plain):
        return False
    # A person may quote a chatbot within a sentence of their own.
    own_words = _QUOTED.sub(" ", plain)
    return not any(map(str.isalpha, own_words)) or bool(_patterns().search(own_words))


def check_voice(kind: TaskKind, questions: Sequence[Question], data: AnswerData) -> dict[str, bool]:
    """Return whether each field that has text, an added question's too, is in an assistant's voice."""
    added = {one.name: data.get(one.name) for one in questions if one.type == "text" and not one.built_in}
    return {name: is_in_assistant_voice(text) for name, text in (kind.texts(data) | added).items() if text}
