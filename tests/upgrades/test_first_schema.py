from testkit.polling import eventually
from tests import ROOT


def test_a_database_with_the_first_schema_opens_whole(blank_server):
    blank_server.environment["PYTHONPATH"] = str(ROOT)
    blank_server.output_of("shell", "-c", "from tests.upgrades.first_schema import build; build()")
    api = blank_server.start().admin
    (answer,) = eventually(lambda: api.get("answers/?project=1&text=KETTLE")["results"])
    assert (answer["answer"], answer["verdict"]) == ({"text": "Is that an old kettle?"}, "exclude")
    api.post(f"reviews/{answer['review']}/undo/")
    assert api.get("answers/1/")["verdict"] == "accept"
    assert [change["worker"] for change in api.get("whitelists/1/history/")["results"]] == [answer["worker"]]
    is_plain = "from crowd.models import Batch; print(Batch.objects.get().plain_instructions)"
    assert blank_server.output_of("shell", "-v0", "-c", is_plain).strip() == "True"
