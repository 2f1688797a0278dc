from testkit.dialogs import dialog, lines


def test_a_card_names_its_product_as_the_turns_do(lab):
    record = dialog(nouns={"couch chair": "armchair"}, products={"1": {"type": "couch chair"}, "2": {"type": "lamp"}})
    record["turns"][0]["objects"] = [1, 2]
    lab.import_file("dialogs", lines(record), text="template")
    cards = lab.worker().claim(lab.batch("paraphrase"))["item"]["products"]
    assert (cards["1"]["type"], cards["2"]["type"]) == ("armchair", "lamp")
