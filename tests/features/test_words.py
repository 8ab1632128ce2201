import random
import re
import unicodedata
from itertools import pairwise

import numpy as np
import pytest

from webclf.features.text.words import split_words


def words_of(text):
    encoded = np.frombuffer(bytearray(text, "utf-8"), np.uint8)
    words = split_words(encoded, np.zeros_like(encoded))
    return [words.spelling[start:end].tobytes().decode() for start, end in pairwise(words.bounds)]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Red, WINE-list_2 a", ["red", "wine", "list", "2", "a"]),
        ("किताब", ["किताब"]),
        ("京都大学", ["京都", "都大", "大学"]),
        ("京、iPhone大学x", ["京", "iphone", "大学", "x"]),
        ("น้ำดี", ["น้ํา", "ําดี"]),
        ("서울 대학교", ["서울", "대학교"]),
        ("Acme™ costs €5!", ["acme", "costs", "€", "5", "!"]),
        ("a\u200bb\xa0c", ["a", "b", "c"]),
        ("", []),
    ],
)
def test_words(text, words):
    assert words_of(text) == words


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Straße", "STRASSE"),
        ("ﬁle", "file"),
        ("hy\xadphen", "hyphen"),
        ("cafe\u0301", "CAFÉ"),
        ("ΟΔΟΣ", "οδος"),
        ("ＡＢＣ１", "abc1"),
        ("ｶﾞｽ", "ガス"),
        ("𝐁𝐨𝐥𝐝", "bold"),
    ],
)
def test_spellings_of_one_word(one, other):
    assert words_of(one) == words_of(other)
    assert len(words_of(one)) == 1


def test_random_text_agrees_with_a_regular_expression():
    rng = random.Random(0)
    alphabet = "abcXYZ019éÖßЖжλ京都大学のカ  \n.,-_’—😀"
    for _ in range(500):
        text = "".join(rng.choices(alphabet, k=rng.randrange(40)))
        expected = []
        for unspaced, word in re.findall(r"([京都大学のカ]+)|([^\W_京都大学のカ]+)", text):
            pairs = ["".join(pair) for pair in pairwise(unspaced)]
            expected += pairs or [unspaced or word.casefold()]
        assert words_of(text) == expected, text


def test_properties_over_all_of_unicode():
    rng = random.Random(1)

    def text():
        tops = rng.choices([0x80, 0x800, 0x3100, 0xD800, 0x10000, 0x110000], k=rng.randrange(20))
        points = (rng.randrange(top) for top in tops)
        return "".join(chr(point) for point in points if not 0xD800 <= point < 0xE000)

    for _ in range(2000):
        first, second = text(), text()
        words = words_of(first)
        assert words_of(f"{first} {second}") == words + words_of(second)
        assert all(word and unicodedata.is_normalized("NFKC", word) for word in words)
