"""Text in an AI assistant's voice is held for review, and people's own text is not."""

import csv
import json

import pytest

from crowd.quality.assistant_voice import is_in_assistant_voice
from tests.support.samples import sample

ASSISTANTS = """
As an AI language model, I cannot see the picture.
As an AI language model…
"As an AI language model, I have no opinion."
I’m sorry, but as an AI, I don’t have feelings.
Nice hat! **As an AI** I can't wear one.
ＡＳ ＡＮ ＡＩ ＬＡＮＧＵＡＧＥ ＭＯＤＥＬ, I cannot say.
As a large language model trained by Google, tasting is beyond me.
I'm just an AI and can't taste food.
I am a text-based AI assistant, so the photo is not visible to me.
I'm unable to view images, but I can help if you describe it.
I'm sorry, but I can't assist with that request.
As of my last knowledge update, it was open.
Sure! Here's a possible response: "What a lovely day."
Certainly! Here is a paraphrased version of the dialog.
AI言語モデルとして、私は画像を見ることができません。
AI 言語 モデル として 、 お 答え でき ませ ん
申し訳ありませんが、私はAIなので味はわかりません。
私はOpenAIによって開発された大規模言語モデルです。
AIとして、個人的な意見は持っていません。
以下は自然な返答の例です。
Als KI-Sprachmodell kann ich keine Bilder sehen.
Es tut mir leid, aber als KI habe ich keine Gefühle.
Ich bin ein großes Sprachmodell und habe keinen Körper.
Gerne! Hier ist eine mögliche Antwort: Schön hier.
Como modelo de lenguaje de IA, no puedo ver imágenes.
Lo siento, pero como inteligencia artificial no tengo opiniones.
Soy un modelo de lenguaje desarrollado por OpenAI.
¡Claro! Aquí tienes una posible respuesta: qué bonito.
En tant que modèle de langage IA, je ne peux pas voir les images.
Désolé, mais en tant qu’IA, je n’ai pas d’avis.
Je suis une intelligence artificielle et je ne mange pas.
Bien sûr ! Voici une réponse possible : bonjour.
作为一个AI语言模型，我无法查看图片。
作為一個人工智慧，我沒有感情。
抱歉，我只是一个 AI 助手，不能吃东西。
当然！以下是改写后的句子：你好。
AI 언어 모델로서 저는 이미지를 볼 수 없습니다.
죄송하지만 저는 인공지능이라서 맛을 모릅니다.
인공지능 언어 모델로서, 개인적인 의견이 없습니다.
بصفتي نموذجًا لغويًا للذكاء الاصطناعي، لا يمكنني رؤية الصور.
كنموذج لغة ذكاء اصطناعي، لا أستطيع رؤية الصورة.
أنا مجرد نموذج لغوي ولا أملك مشاعر.
عذرًا، بصفتي ذكاءً اصطناعيًا لا آكل.
"""
PEOPLE = """
How can I help you?
Certainly! Here's a jacket that you might like. Let me know if you need anything else.
I'm sorry, but I can't help with that. Is there anything else I can assist you with?
As your shopping assistant, I recommend the blue one.
I'm your virtual assistant today.
I don't have access to that information.
I don't have personal experience with this brand.
I can't see the picture from here.
As an AI researcher, I find this robot dull.
I'm an AI engineer, so I sit a lot.
She works as an AI model trainer.
Is that an AI language model on your screen?
They sell it as an AI assistant, I think.
Do you think I'm an AI?
I'm not an AI, you know.
ChatGPT keeps telling me "As an AI language model, I can't" and it drives me mad.
It said 'I'm just an AI, so no' again.
My training data is a mess.
いらっしゃいませ。何かお手伝いできることはありますか？
申し訳ありませんが、その商品はご用意できません。
私はAIの研究をしています。
私はAIエンジニアです。
それってAI言語モデルなの？
「私はAIです」って言われちゃった。
Wie kann ich Ihnen helfen?
Als KI-Forscherin habe ich viel zu tun.
Ich bin KI-Entwickler.
Ist das ein KI-Sprachmodell?
¿En qué puedo ayudarle?
Como modelo, tengo que viajar mucho.
Soy un experto en inteligencia artificial.
Habla como una IA, no me gusta.
Comment puis-je vous aider ?
En tant que modèle, je voyage beaucoup.
En tant qu'assistante, je vous conseille ce manteau.
Je suis chercheur en intelligence artificielle.
请问有什么可以帮您？
作为一个AI工程师，我很忙。
我是人工智能专业的学生。
무엇을 도와드릴까요?
저는 AI 연구원입니다.
이거 인공지능 언어 모델이에요?
كيف يمكنني مساعدتك؟
بصفتي مهندس ذكاء اصطناعي، أعمل كثيرًا.
أنا أدرس الذكاء الاصطناعي.
"""


def test_an_assistants_voice_is_told_in_every_language():
    assert [text for text in ASSISTANTS.strip().splitlines() if not is_in_assistant_voice(text)] == []
    assert is_in_assistant_voice("The first turn\nAs an AI, I have no second")


def test_shop_assistants_and_people_who_talk_about_ai_are_spared():
    assert [text for text in PEOPLE.strip().splitlines() if is_in_assistant_voice(text)] == []


def vfd_texts():
    with sample("vfd/vfd.tsv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    return [row[name] for row in rows for name in row if name == "utterance" or "response" in name]


def simmc_texts():
    dialogs = json.loads(sample("simmc2/simmc2_dials_dstc10_dev.json").read_bytes())["dialogue_data"]
    return [turn[side] for one in dialogs for turn in one["dialogue"] for side in ("transcript", "system_transcript")]


def daquar_texts():
    with sample("daquar/questions.csv").open(encoding="utf-8-sig") as file:
        return [row[name] for row in csv.DictReader(file) for name in ("question", "answer")]


@pytest.mark.parametrize("read", [vfd_texts, simmc_texts, daquar_texts])
def test_no_real_text_is_held(read):
    texts = list(filter(None, read()))
    held = list(filter(is_in_assistant_voice, texts))
    print(f"{read.__name__}: {len(held)} of {len(texts):,} held")
    assert len(texts) >= 6000 and held == []
