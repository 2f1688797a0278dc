from testkit import files
from tests.simulator.pipeline.folders import SMALL_DOMAIN, contents


def domain_zip(**changed):
    return files.zipped(
        {f"{SMALL_DOMAIN.name}/{name}": data for name, data in (contents(SMALL_DOMAIN) | changed).items()}
    )


def upload(lab, zipped, expect=202, catalogue=None, **fields):
    parts = {"domain_zip": ("mine.zip", zipped), **({"catalogue": catalogue} if catalogue else {})}
    reply = lab.api.request("POST", "simulations/", data={"project": lab.project, "dialogs": 1, **fields}, files=parts)
    assert reply.status_code == expect, reply.text
    return reply.json()
