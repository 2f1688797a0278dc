import csv
import io
import json
import re
import shutil
import subprocess
import zipfile
from collections import Counter
from itertools import pairwise
from statistics import fmean
from xml.etree import ElementTree

import pytest
from PIL import Image, ImageEnhance, ImageOps

from formats.charts.figures import ResultTable, as_latex
from formats.charts.flows import flow_chart
from testkit import dialogs as material
from testkit import files
from tests.support.paraphrasing import filmed
from tests.support.releases import import_images, real_vfd, report, report_file, splits_by_value
from tests.support.samples import sample


def test_the_figures_of_the_real_vfd_sample_match_a_count_from_its_file(lab):
    import fugashi
    import ipadic

    lab = real_vfd(lab)
    result = report(lab, lab.release(), "analysis")["result"]["responses"]
    rows = [line.split("\t") for line in sample("vfd/vfd.tsv").read_text().splitlines()[1:]]
    tagger = fugashi.GenericTagger(ipadic.MECAB_ARGS)
    for field, texts in (
        ("utterance", [one[0] for one in {tuple(row[:3]) for row in rows}]),
        ("non_verbal", [row[4] for row in rows]),
    ):
        tokens = [[word.surface for word in tagger(text) if word.surface.strip()] for text in texts]
        counted = (len(texts), pytest.approx(fmean(map(len, tokens))), len(set().union(*tokens)))
        assert tuple(result["fields"][field][name] for name in ("texts", "mean_length", "vocabulary")) == counted
    assert (result["fields"]["utterance"]["texts"], result["dialogues"]) == (1731, 3000)
    assert (result["funnel"]["verbal"]["after_dummies"], set(result["funnel"]["non_verbal"].values())) == (0, {3000})
    # The paper's Table 2 has 7.6 for its whole dataset.
    assert round(result["fields"]["utterance"]["mean_length_by_dialogue"], 1) == 7.6


@pytest.mark.any_deployment
def test_the_figures_of_the_real_simmc_sample_match_a_count_from_its_files(lab, settings):
    settings.FILE_UPLOAD_MAX_MEMORY_SIZE = 50_000_000
    folder = sample("simmc2")
    document, media = material.real_simmc(folder)
    lab.import_file("simmc", json.dumps(document).encode(), media)
    result = report(lab, lab.release(), "analysis")["result"]["dialogs"]["all"]
    dialogs = [entry["dialogue"] for entry in document["dialogue_data"]]
    pairs, sides = (
        [pair for dialog in dialogs for pair in dialog],
        {"user": "transcript", "assistant": "system_transcript"},
    )
    assert (result["dialogs"], result["utterances"]) == (563, 2 * 3494)
    for speaker, key in sides.items():
        assert result[f"words_per_{speaker}_turn"] == pytest.approx(fmean(len(pair[key].split()) for pair in pairs))
        assert dict(result["utterance_lengths"][speaker]) == Counter(len(pair[key].split()) for pair in pairs)
        for place, name in enumerate(("acts", "activities")):
            assert dict(result[name][speaker]) == Counter(
                pair[f"{key}_annotated"]["act"].split(":")[place] for pair in pairs
            )
    said = [
        [pair[f"{key}_annotated"]["act_attributes"]["objects"] for pair in dialog for key in sides.values()]
        for dialog in dialogs
    ]
    assert result["objects_mentioned_per_dialog"] == pytest.approx(fmean(len(set().union(*turns)) for turns in said))
    gaps = Counter(
        later - earlier
        for turns in said
        for one in set().union(*turns)
        for earlier, later in pairwise(at for at, objects in enumerate(turns) if one in objects)
    )
    assert sum((Counter(dict(one)) for one in result["coreference_distances"].values()), Counter()) == gaps
    openings = Counter(
        tuple(
            dialog[0][f"{key}_annotated"]["act"] + mark
            for key, mark in zip(sides.values(), (":U0", ":A0"), strict=True)
        )
        for dialog in dialogs
    )
    assert {(source, target): count for step, source, target, count in result["transitions"] if step == 0} == openings

    def objects_in(name):
        paths = (folder / f"scenes/{one}_scene.json" for one in (name, name.removeprefix("m_"), f"m_{name}"))
        return next(
            (
                {one["index"] for one in json.loads(path.read_bytes())["scenes"][0]["objects"]}
                for path in paths
                if path.exists()
            ),
            None,
        )

    scenes = [
        objects_in(entry["scene_ids"][max((start for start in entry["scene_ids"] if int(start) <= at), key=int)])
        for entry in document["dialogue_data"]
        for at in range(len(entry["dialogue"]))
    ]
    assert result["objects_in_key_frames"] == pytest.approx(fmean(map(len, filter(None, scenes))))
    assert (result["frames_per_dialog"], result["seconds_per_spoken_utterance"]) == (None, None)


@pytest.mark.deployment
def test_the_funnel_tells_dummies_from_patterns_and_review_and_every_figure_can_be_downloaded(lab):
    texts = ["x", "none", "asdfghjkl", "It's fine, thanks.", "Fine.", "Spoilt"]
    lab.import_dialogue([("Is it OK?", "a.jpg", "1", text, "Nod") for text in texts])
    lab.import_file("dialogs", *filmed())
    material.decide(lab, lab.answers("text=spoilt")[0]["id"], "exclude")
    made = report(lab, lab.release(), "analysis")
    responses, dialogs = made["result"]["responses"], made["result"]["dialogs"]["all"]
    assert responses["funnel"]["verbal"] == {"raw": 6, "after_dummies": 4, "after_patterns": 3, "kept": 2}
    assert [responses["fields"]["verbal"][name] for name in ("mean_length", "vocabulary")] == [3.5, 5]
    assert (dialogs["frames_per_dialog"], dialogs["coreference_distances"]) == (
        40,
        {"user": [[2, 1]], "assistant": [[1, 1]]},
    )
    archive = zipfile.ZipFile(io.BytesIO(report_file(lab, made, "report.zip")))
    assert (
        sorted([*archive.namelist(), "report.zip"]) == made["files"]
        and json.loads(archive.read("report.json")) == made["result"]
    )
    charts = [ElementTree.fromstring(archive.read(name)) for name in archive.namelist() if name.endswith(".svg")]
    assert len(charts) == 7 and all(len(chart) > 3 for chart in charts)
    assert r"Text length & 4.00 & 3.50 & 1.00 \\" in report_file(lab, made, "words.tex").decode()


@pytest.mark.parametrize(
    ("language", "text", "length", "in_characters"),
    [
        ("zh", "你看那只猫！", 6, True),
        ("en", "我用 iPhone 拍的", 5, True),
        ("th", "น้ำเย็น", 5, True),
        ("hi", "नमस्ते दोस्त", 2, False),
        ("ko", "저 고양이 봐", 3, False),
    ],
)
def test_lengths_are_right_in_any_script_and_say_when_they_count_characters(lab, language, text, length, in_characters):
    lab = lab.another_project(language)
    lab.import_dialogue([(text, "a.jpg", "1", text, "")])
    made = report(lab, lab.release(), "analysis")
    assert made["result"]["responses"]["fields"]["verbal"]["mean_length"] == length
    assert (b"characters" in report_file(lab, made, "words.tex")) == in_characters


def test_dialogs_in_a_script_without_spaces_are_counted_in_characters(lab):
    dialog = material.dialog()
    for turn in dialog["turns"]:
        turn["text"] = "这顶帽子多少钱"
    lab.import_file("dialogs", material.lines(dialog))
    made = report(lab, lab.release(), "analysis")
    assert made["result"]["dialogs"]["all"]["words_per_user_turn"] == 7
    assert b"Words or characters a user turn" in report_file(lab, made, "dialogs.tex")


def test_transitions_are_filled_bands_as_tall_as_their_share():
    chart = ElementTree.fromstring(flow_chart("Acts", [(0, "ASK", "INFORM", 3), (0, "ASK", "CONFIRM", 1)]))
    bands = [one for one in chart if one.tag.endswith("path")]
    assert [band.get("stroke") for band in bands] == [None, None]
    tops_and_bottoms = [re.fullmatch(r"M\d+ ([\d.]+)C.* ([\d.]+)Z", band.get("d")).groups() for band in bands]
    assert [float(bottom) - float(top) for top, bottom in tops_and_bottoms] == [300, 100]


@pytest.mark.skipif(not shutil.which("xelatex"), reason="needs xelatex")
@pytest.mark.parametrize("layout", ["onecolumn", "twocolumn"])
def test_wide_and_long_tables_fit_the_page(tmp_path, layout):
    sentence = "U: Would you like some more of THIS, grandmother? V: Yes please, just a little. N: Hold out the plate"
    pairs = ["Train and validation", "Train and test", "Validation and test", "Test rows"]
    tables = [
        ResultTable(
            "topics",
            "Topics",
            ["Topic", "Dialogues", "Keywords", "Example"],
            [
                [n, 120_000, "kettle, ladder, violin, parrot, bicycle, melon", sentence * (1 + n % 3)]
                for n in range(150)
            ],
        ),
        ResultTable("shared", "Shared", ["", "In all", *pairs], [["Near-duplicate images", *[1_300_000] * 5]]),
        ResultTable(
            "examples", "Examples", ["Shared", "Example"], [["Shops and scenes", "../media/3f/" + "3f9a" * 16]]
        ),
        ResultTable(
            "causes",
            "Why",
            ["Task", "Change", "Cause", "Rows", "Examples"],
            [["non_verbal", "removed", "no longer worker in another split", 12_000, sentence * 3]] * 8,
        ),
        ResultTable(
            "words", "Words", ["", "Utterance", "Verbal", "Non-verbal"], [["Unique words", 29_000, 30_000, 9_000]]
        ),
    ]
    preamble = rf"\documentclass[{layout}]{{article}}\usepackage{{booktabs}}\begin{{document}}"
    (tmp_path / "paper.tex").write_text("\n".join([preamble, *map(as_latex, tables), r"\end{document}"]))
    done = subprocess.run(["xelatex", "-interaction=nonstopmode", "paper.tex"], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stdout[-2000:]
    assert re.findall(rb"Overfull.*|Float too large.*", done.stdout) == []


def test_text_stays_text_in_latex():
    table = as_latex(ResultTable("t", "100%", ["a_b"], [[r"\input{x} & $5"], ["[1]"]]))
    assert r"\textbackslash{}input\{x\} \& \$5 \\" in table and "\n{[}1]" in table and r"\caption{100\%.}" in table


def test_the_leak_report_counts_what_the_splits_share(lab):
    lab.import_dialogue([("Hello!" if n % 2 else f"Line {n}", f"{n}.jpg", "1", f"Reply {n}", "") for n in range(40)])
    batch = lab.batch("response", answers_per_item=1)
    lab.worker().work_through(batch)
    dialogs = (material.dialog(f"d{n}", flow=f"f{n % 2}") for n in range(20))
    lab.import_file("dialogs", material.lines(*dialogs))
    release = lab.release(split_by="dialog", ratios=[0.5, 0, 0.5])
    result = report(lab, release, "leaks")["result"]
    shared = {name: found["train_test"] for name, found in result["shared"].items()}
    assert shared == {"images": 0, "utterances": 1, "workers": 1, "flows": 2, "dialog_turns": 4}
    greetings = sum(
        row["utterance"] == "Hello!" for task in ("verbal", "non_verbal") for row in lab.rows(release, task, ["test"])
    )
    assert (result["shared"]["utterances"]["test_rows"], result["shared"]["utterances"]["examples"]) == (
        greetings,
        ["Hello!"],
    )
    assert result["warnings"] == ["40 images have no file, so only their paths were compared."]


def test_altered_copies_of_real_photographs_are_found_across_splits(lab, settings):
    settings.FILE_UPLOAD_MAX_MEMORY_SIZE = 50_000_000
    changes = [
        lambda image: image,
        lambda image: image.resize((image.width // 3, image.height // 3)),
        lambda image: ImageOps.mirror(ImageEnhance.Brightness(image).enhance(1.15)),
        lambda image: ImageOps.crop(image, image.width // 100),
    ]
    pictures = {}
    for number, path in enumerate(
        sorted([*sample("gazefollow/photos").rglob("*.jpg"), *sample("own-photos").rglob("*.jpg")])
    ):
        for place, change in enumerate(changes[: 1 + number % 4]):
            change(Image.open(path).convert("RGB")).save(out := io.BytesIO(), "JPEG", quality=60)
            pictures[f"{number}-{place}.jpg"] = out.getvalue()
    lab.import_file(
        "vfd",
        files.vfd_table([(f"On {name}", name, "1", f"Yes {name}", "") for name in pictures]),
        files.zipped(pictures),
    )
    release = lab.release(ratios=[0.5, 0, 0.5], group_near_duplicates=False)
    splits = splits_by_value(lab, release)
    trained = {name[0] for name in splits if splits[name] == {"train"}}
    leaked = [name for name in splits if splits[name] == {"test"} and name[0] in trained]
    found = report(lab, release, "leaks")["result"]["shared"]["near_duplicate_images"]
    assert 0 < found["train_test"] == len(leaked) < sum(one == {"test"} for one in splits.values())
    assert all(one[0] == one.split(" and ")[1][0] for one in found["examples"])
    grouped = report(lab, lab.release(ratios=[0.5, 0, 0.5]), "leaks")["result"]["shared"]["near_duplicate_images"]
    assert grouped["train_test"] == 0


@pytest.mark.deployment
def test_a_comparison_says_what_was_added_and_removed_and_why(lab):
    import_images(lab, range(10))
    back, gone = (row["id"] for row in lab.answers("kind=response")[:2])
    review = material.decide(lab, back, "reject")["review"]
    earlier = lab.release()
    lab.api.post(f"reviews/{review}/undo/")
    material.decide(lab, gone, "exclude")
    lab.rules(body={"rules": [{"name": "Fives", "type": "contains", "value": "Reply 5"}]})
    import_images(lab, [10])
    later = lab.release(parent=earlier)
    made = report(lab, later, "comparison")
    changes = {
        (one["change"], one["cause"]): one["rows"] for one in made["result"]["changes"] if one["task"] == "verbal"
    }
    assert changes == {
        ("added", "new"): 3,
        ("added", "no_longer_rejected"): 1,
        ("removed", "excluded"): 1,
        ("removed", "filtered"): 3,
    }
    assert made["result"]["settings"] == [["Rule Fives", "none", "contains, 1 value"]]
    assert b"Reply 5" not in report_file(lab, made, "report.json")
    rows = list(csv.DictReader(io.StringIO(report_file(lab, made, "changes.csv").decode("utf-8-sig"))))
    assert {(row["task"], row["id"]) for row in rows if row["cause"] == "excluded"} == {
        ("verbal", str(gone)),
        ("non_verbal", str(gone)),
    }
    assert report(lab, lab.release(seed=1), "comparison", other=later)["result"]["tasks"]["verbal"]["moved"] > 0
    for body, field in (
        ({"kind": "comparison"}, "other"),
        ({"kind": "leaks", "clusters": 3}, "clusters"),
        ({"kind": "topics", "clusters": 1}, "clusters"),
        ({"kind": "x"}, "kind"),
    ):
        assert list(lab.api.post("reports/", {"release": earlier, **body}, 400)) == [field]
