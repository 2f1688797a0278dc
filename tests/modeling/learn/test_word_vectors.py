import os
import struct
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from gensim.models import KeyedVectors
from gensim.models.fasttext import FastText, ft_ngram_hashes, load_facebook_vectors, save_facebook_model

from modeling.learn.selection import word_vectors
from modeling.learn.selection.word_vectors import ngram_buckets, read_word_vectors
from tests.modeling.learn import small_models
from tests.modeling.learn.folders import recipe_folder, rows, train

pytestmark = pytest.mark.torch

KNOWN = ["の", "the", "写真", "a", "naïve", "😀", "no\u00a0break", "\u3000", "photograph"]
WANTED = ["写真", "photograph", "no\u00a0break", "\u3000", "写真家", "photographs", "x"]
WIDTH = 6


def write_vectors(path, seed=0, **options):
    model = FastText([KNOWN], **{"vector_size": WIDTH, "min_count": 1, "bucket": 97, "seed": seed, **options})
    if path.suffix == ".bin":
        save_facebook_model(model, str(path))
    else:
        model.wv.save_word2vec_format(str(path))
    return path


def read(path, wanted=WANTED, common=2, width=WIDTH):
    return read_word_vectors(path, wanted, common, width, path.parent / "cache")


def assert_as_gensim_reads(path):
    whole = (load_facebook_vectors if path.suffix == ".bin" else KeyedVectors.load_word2vec_format)(str(path))
    expected = {word: whole[word] for word in sorted({*WANTED, *whole.index_to_key[:2]}) if word in whole}
    found = read(path)
    assert list(found) == list(expected)
    assert all(found[word].dtype == np.float32 and np.array_equal(found[word], expected[word]) for word in found)


each_format = pytest.mark.parametrize("name", ["model.bin", "model.vec"])


@each_format
@pytest.mark.parametrize("options", [{}, {"min_n": 5, "max_n": 5}, {"max_n": 0}], ids=str)
def test_the_vectors_are_those_of_the_whole_file(tmp_path, name, options):
    assert_as_gensim_reads(write_vectors(tmp_path / name, **options))


@pytest.mark.parametrize("lengths", [(1, 1), (1, 3), (0, 2), (3, 6), (5, 5)], ids=str)
def test_n_grams_are_hashed_as_gensim_hashes_them(lengths):
    for word in [*KNOWN, *WANTED, "", "<>", "e\u0301", "\x7f\x80ÿ"]:
        assert ngram_buckets(word, *lengths, 2_000_000) == ft_ngram_hashes(word, *lengths, 2_000_000), word


def test_the_first_binary_format_is_read(tmp_path):
    content = (path := write_vectors(tmp_path / "model.bin")).read_bytes()
    expected, matrix = read(path), content.index(struct.pack("<2q", len(KNOWN) + 97, WIDTH))
    path.write_bytes(content[8:84] + content[92 : matrix - 1] + content[matrix:])
    np.testing.assert_equal(read(path), expected)


def test_a_text_file_saved_on_windows_is_read(tmp_path):
    expected = read(path := write_vectors(tmp_path / "model.vec"))
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b" \r\n"))
    np.testing.assert_equal(read(path), expected)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1 2\na 1 2\nx 3 4\n", "more lines follow"),
        ("2 2\na 1 2\nx nan 4\n", "Line 3 has a value"),
        ("2 2\na 1 2\nx 0,5 4\n", "Line 3 has a value"),
    ],
)
def test_a_text_file_that_would_be_misread_is_refused(tmp_path, text, cause):
    (path := tmp_path / "model.vec").write_text(text)
    with pytest.raises(ValueError, match=cause):
        read(path, width=2)


@pytest.mark.parametrize(("word", "encoding"), [("café", "cp1252"), ("写真", "shift_jis")])
def test_a_text_file_in_another_encoding_is_refused_but_a_word_cut_short_is_not(tmp_path, word, encoding):
    (path := tmp_path / "model.vec").write_text(f"2 2\ncup 1 2\n{word} 3 4\n", encoding=encoding)
    with pytest.raises(ValueError, match="not in UTF-8"):
        read(path, [word], 0, 2)
    path.write_bytes(f"2 2\n{word} 3 4\n".encode() + word.encode()[:-1] + b" 1 2\n")
    assert read(path, [word], 0, 2)[word].tolist() == [3, 4]


def test_a_file_of_gigabytes_takes_little_memory(tmp_path):
    buckets, words = 2_000_000, [b"cup", b"dog"]
    with (path := tmp_path / "model.bin").open("wb") as file:
        file.write(struct.pack("<14id", 793712314, 12, 300, 5, 1, 5, 10, 1, 2, 1, buckets, 5, 5, 100, 1e-4))
        file.write(struct.pack("<3i2q", 2, 2, 0, 2, -1) + b"".join(word + struct.pack("<xqb", 1, 0) for word in words))
        file.write(struct.pack("<x2q", 2 + buckets, 300) + np.full(600, 4, "<f4").tobytes())
        # The rest is a hole, which takes no room on the disk.
        file.truncate(file.tell() + buckets * 1200)
    tracemalloc.start()
    try:
        found, (_, peak) = read(path, ["dog", "river"], 1, 300), tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
        path.unlink()
    assert peak < 2_000_000
    assert {word: set(vector) for word, vector in found.items()} == {"cup": {2}, "dog": {2}, "river": {0}}


@each_format
def test_a_file_is_indexed_once_by_runs_at_once_and_again_when_it_changes(tmp_path, monkeypatch, name):
    path, scans = write_vectors(tmp_path / name), []
    kind = word_vectors._BinaryFile if path.suffix == ".bin" else word_vectors._TextFile
    entries = kind.entries

    def counted(self):
        scans.append(self)
        yield from entries(self)

    monkeypatch.setattr(kind, "entries", counted)
    with ThreadPoolExecutor(4) as pool:
        first, *others = pool.map(read, [path] * 4)
    np.testing.assert_equal(others, [first] * 3)
    assert len(scans) == 1
    assert_as_gensim_reads(write_vectors(path, seed=1, bucket=53))
    assert len(scans) == 2 and len(list((tmp_path / "cache").iterdir())) == 1


@each_format
@pytest.mark.parametrize("share", [0, 0.02, 0.05, 0.5])
def test_a_file_that_is_cut_short_is_refused_every_time(tmp_path, name, share):
    os.truncate(path := write_vectors(tmp_path / name), int(path.stat().st_size * share))
    for _ in range(2):
        with pytest.raises(ValueError, match=f"{name} is cut short"):
            read(path)


@each_format
def test_another_width_or_another_kind_of_file_is_refused(tmp_path, name):
    with pytest.raises(ValueError, match="6 dimensions, and 300"):
        read(path := write_vectors(tmp_path / name), width=300)
    path.write_text("version https://git-lfs.github.com/spec/v1\noid sha256:" + "0" * 64)
    with pytest.raises(ValueError, match="not in fastText's format"):
        read(path)


def test_a_run_leaves_no_word_of_its_release_in_the_cache(tmp_path, models):
    small_models.fasttext_binary(models / "own")
    named = [row | {"utterance": f"{row['utterance']} quillfeather"} for row in rows("train")]
    train(recipe_folder(tmp_path, "paper", {"text_model": "lstm", "word_vectors": "own"}, train=named))
    assert "quillfeather" in (tmp_path / "output/words.json").read_text()
    [index] = (models / "word_indexes").iterdir()
    assert b"river" in index.read_bytes() and b"quillfeather" not in index.read_bytes()
