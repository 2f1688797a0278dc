import json

import pytest

from deixis.standalone_commands.read import read_command
from formats.errors import FormatError
from formats.simmc.catalogue import plain_type, read_catalogue
from formats.simmc.dialogs import read_dialogs
from formats.simmc.scenes import find_scene, read_camera, read_scene
from tests.support.samples import sample


def labels(act, slots=None, objects=(), **more):
    attributes = {"slot_values": slots or {}, "request_slots": [], "objects": list(objects)}
    return {"act": act, "act_attributes": attributes, **more}


def pair(number=0, **changes):
    return {
        "turn_idx": number,
        "transcript": " Any hats? ",
        "transcript_annotated": labels("REQUEST:GET", {"type": "hat", "availableSizes": ["S", "L"]}),
        "system_transcript": "Two of the café hat.",
        "system_transcript_annotated": labels("INFORM:GET", {"Object ID: 4": {"price": 9.5}}, [4, 4]),
        **changes,
    }


def dialog(number=7, **changes):
    fields = {"domain": "fashion", "mentioned_object_ids": [4], "scene_ids": {"0": "m_shop_1"}}
    return {"dialogue_idx": number, "dialogue": [pair()], **fields, **changes}


def dialog_file(*dialogs):
    return json.dumps({"split": "dev", "dialogue_data": dialogs}, ensure_ascii=False).encode(errors="backslashreplace")


def written_back(read):
    pairs = []
    for turn in read["turns"]:
        key = {"user": "transcript", "assistant": "system_transcript"}[turn["speaker"]]
        if turn["speaker"] == "user":
            pairs.append({})
        pairs[-1] |= {**turn["simmc"], key: turn["text"]}
        if turn["act"] is not None:
            more = turn["simmc"].get(f"{key}_annotated", {})
            known = {"slot_values": turn["slots"], "request_slots": turn["request_slots"], "objects": turn["objects"]}
            attributes = known | more.get("act_attributes", {})
            pairs[-1][f"{key}_annotated"] = {**more, "act": turn["act"], "act_attributes": attributes}
    return {**read["simmc"], "domain": read["domain"], "dialogue": pairs}


def test_the_command_prints_a_turn_an_utterance_and_names_bad_dialogs(tmp_path, capsys):
    path = tmp_path / "dials.json"
    path.write_bytes(dialog_file(dialog(6, dialogue=[]), dialog(7)))
    assert read_command(["simmc", str(path)]) == 0
    out, err = capsys.readouterr()
    read = json.loads(out)
    assert (read["id"], read["domain"], err) == ("7", "fashion", "dialog 6: It has no turns.\n")
    assert [(turn["speaker"], turn["text"], turn["act"], turn["objects"]) for turn in read["turns"]] == [
        ("user", " Any hats? ", "REQUEST:GET", []),
        ("assistant", "Two of the café hat.", "INFORM:GET", [4, 4]),
    ]


def test_both_layouts_and_unknown_fields_lose_nothing():
    newer = labels("ASK:GET", disambiguation_label=1, disambiguation_candidates=[4, 5])
    newer["act_attributes"]["note"] = "ours"
    source = dialog(dialogue=[pair(0, disambiguation_label=1), pair(1, transcript_annotated=newer)], writer="w1")
    found = read_dialogs(dialog_file(source))
    assert (found.header, written_back(found.dialogs[0])) == ({"split": "dev"}, source)


def test_a_public_test_file_has_no_user_labels_and_no_last_reply():
    first, last = pair(0), pair(1)
    del first["transcript_annotated"], last["transcript_annotated"], last["system_transcript"]
    source = dialog(dialogue=[first, last])
    [read] = read_dialogs(dialog_file(source)).dialogs
    assert [turn["act"] for turn in read["turns"]] == [None, "INFORM:GET", None]
    assert written_back(read) == source


def test_turns_know_their_scene_and_a_scene_may_start_after_the_last():
    source = dialog(dialogue=[pair(n) for n in range(3)], scene_ids={"10": "c", "2": "b", "0": "a"})
    [read] = read_dialogs(dialog_file(source)).dialogs
    assert [(turn["scene"], turn["frames"]) for turn in read["turns"]] == [("a", [0, 0])] * 4 + [("b", [1, 1])] * 2
    assert read["simmc"]["scene_ids"]["10"] == "c"


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ("text", "dialog #2: It should be an object"),
        (dialog(None), "dialog #2: dialogue_idx should be"),
        (dialog("1"), "dialog 1: An earlier dialog has the same"),
        (dialog(scene_ids={"first": "a"}), "dialog 7: scene_ids should"),
        (dialog(dialogue=[pair(), pair(transcript=" ")]), "dialog 7: Turn 1: it has no transcript"),
        (dialog(dialogue=[pair(system_transcript=3)]), "Turn 0: system_transcript should be text, not 3"),
        (dialog(dialogue=[pair(transcript_annotated=labels("A", objects=["4"]))]), "objects should be whole numbers"),
        (dialog(dialogue=[pair(transcript="a\ud800")]), "cannot be stored"),
        (dialog(dialogue=[pair(transcript="a\0")]), "cannot be stored"),
        (dialog(score=float("nan")), "NaN"),
    ],
)
def test_a_bad_dialog_is_named_and_the_rest_are_read(bad, message):
    found = read_dialogs(dialog_file(dialog(1), bad, dialog(2)))
    [problem] = found.problems
    assert message in str(problem)
    assert [read["id"] for read in found.dialogs] == ["1", "2"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_saved_on_windows_read_the_same(encoding):
    data = dialog_file(dialog())
    assert read_dialogs(data.decode().encode(encoding)) == read_dialogs(data)


@pytest.mark.parametrize("reader", [read_dialogs, read_scene, read_camera, read_catalogue])
@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b" ", "empty"),
        (b"[]", "not a SIMMC"),
        (b'{"a": [', "cut short"),
        (b'"\xc3\xa9"\n"\xe9"', "Line 2 is not UTF-8"),
    ],
)
def test_a_wrong_file_gets_its_cause(reader, data, cause):
    with pytest.raises(FormatError, match=cause):
        reader(data)


def scene_file(*changes):
    plain = {"prefab_path": "Hats/1", "unique_id": 0, "index": 3, "bbox": [10, 20, 30, 0], "position": [1, 2, 3]}
    return json.dumps({"scenes": [{"objects": [plain | change for change in changes], "relationships": {}}]}).encode()


def test_a_box_gives_its_height_first_and_objects_go_by_index():
    first, second = read_scene(scene_file({}, {"index": 9})).objects
    assert (first.index, second.index, first.box.height, first.box.width) == (3, 9, 30, 0)


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"bbox": [1, 2, 3]}, "bbox should be 4 numbers"), ({"prefab_path": "Hats/2"}, "also has the index 3")],
)
def test_a_bad_scene_object_is_named(change, cause):
    with pytest.raises(FormatError, match=f"Object #2: .*{cause}"):
        read_scene(scene_file({}, change))


def test_a_missing_scene_falls_back_on_its_twin():
    known = {"a", "m_a", "b", "m_c"}
    assert [find_scene(name, known) for name in ("a", "m_a", "m_b", "c", "d")] == ["a", "m_a", "b", "m_c", None]


def test_the_camera_is_four_pseudo_objects():
    vectors = {"camera": [1, 2, 3], "camera_right": [1, 0, 0], "camera_forward": [0, 0, 1], "camera_up": [0, 1, 0]}
    items = [{"name": name, "position": vector} for name, vector in vectors.items()]
    camera = read_camera(json.dumps({"Items": items}).encode())
    assert (camera.position, camera.forward) == ((1, 2, 3), (0, 0, 1))
    with pytest.raises(FormatError, match="camera_up"):
        read_camera(json.dumps({"Items": items[:3]}).encode())


def test_catalogue_prices_and_ratings_become_numbers():
    rug = {"type": "AreaRug", "color": "red", "price": "$1,199", "customerRating": 4, "materials": "wool"}
    read = read_catalogue(json.dumps({"Rugs/1": rug}).encode())["Rugs/1"]
    assert (read["price"], read["rating"], read["pattern"], read["materials"]) == (1199, 4, None, "wool")
    assert [plain_type(name) for name in ("AreaRug", "Table", "shirt, vest")] == ["area rug", "dining table", "shirt"]
    with pytest.raises(FormatError, match=r'"Rugs/1": price should be a number .*"1,99"'):
        read_catalogue(json.dumps({"Rugs/1": rug | {"price": "1,99"}}).encode())


@pytest.mark.parametrize("name", ["simmc2_dials_dstc10_dev.json", "simmc2.1_dials_dstc11_mini.json"])
def test_real_dialogs_can_be_written_back_whole(name):
    data = sample(f"simmc2/{name}").read_bytes()
    found = read_dialogs(data)
    assert {**found.header, "dialogue_data": [written_back(read) for read in found.dialogs]} == json.loads(data)


def test_real_scenes_cameras_and_catalogues_fit_together():
    folder = sample("simmc2")
    products = read_catalogue((folder / "fashion_prefab_metadata_all.json").read_bytes())
    scenes = [read_scene(path.read_bytes()) for path in folder.glob("scenes/*_scene.json")]
    assert {one.prefab for scene in scenes for one in scene.objects} <= products.keys()
    assert len([read_camera(path.read_bytes()) for path in folder.glob("scenes/*_bbox.json")]) == len(scenes) == 138
    assert len(read_catalogue((folder / "furniture_prefab_metadata_all.json").read_bytes())) == 57
