import wordfreq

from formats.words import is_known_word


def test_known_words_are_those_that_wordfreq_itself_finds_common_enough():
    lists = wordfreq.get_frequency_list("en")
    # Whole lists on both sides of the bound, and some words of all the others.
    words = [*lists[699], *lists[700], *lists[701], *(word for listed in lists for word in listed[:3])]
    words += ["Hello!", "NASA", "asdfghjkl", "two words", ""]
    known = [word for word in words if is_known_word(word)]
    plain = [word for word in words if word.isascii() and word.rstrip(".!?").isalpha()]
    assert known == [word for word in plain if wordfreq.zipf_frequency(word, "en") >= 2]
    assert {"the", "Hello!", "NASA"} <= set(known) and len(known) < len(plain)
