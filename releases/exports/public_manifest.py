"""The manifest that an export describes and holds. A release's own never changes, and an early one says too much."""

from typing import Any

from releases.frozen import Frozen, is_simulated
from releases.models import DIALOGS, SPLITS
from releases.rule_records import with_public_rules


def public_manifest(frozen: Frozen) -> dict[str, Any]:
    """Return the manifest without its rules' text or an unproven claim of consent, and with its simulated dialogs."""
    manifest = dict(frozen.manifest)
    if not manifest["rule_set"].get("text_withheld"):
        names = [rule["name"] for rule in manifest["rule_set"]["rules"]]
        manifest = with_public_rules(manifest, frozen.release.rule_set, names)
    # It tells that the project had a consent text, not that anyone agreed to it.
    if "asked_for_consent" in (collection := manifest.get("collection", {})):
        manifest["collection"] = {name: value for name, value in collection.items() if name != "asked_for_consent"}
    if frozen.has_dialogs and "simulated" not in (dialogs := manifest["tasks"][DIALOGS]):
        simulated = sum(is_simulated(row) for split in SPLITS for row in frozen.rows(DIALOGS, split))
        manifest["tasks"] = manifest["tasks"] | {DIALOGS: dialogs | {"simulated": simulated}}
    return manifest
