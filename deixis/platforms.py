"""Which extras have no build for this machine.

`make` runs this before anything is installed, so it needs only the standard library.
"""

import platform
import sys

_TRAINING = "Training, local zero-shot runs, Try it, relevance checks and topics need another machine"


def unavailable_extras() -> dict[str, str]:
    """Return each extra that cannot be installed here, with a sentence that says why and what is lost."""
    if platform.system() != "Darwin":
        return {}
    reasons = {}
    if platform.machine() == "x86_64":
        reasons["train"] = f"PyTorch has no build for Intel Macs, or for Python under Rosetta. {_TRAINING}."
        if sys.version_info >= (3, 14):
            reasons["speech"] = "ONNX Runtime has no build for Python 3.14 on Intel Macs. For speech, use Python 3.13."
    elif int(platform.mac_ver()[0].partition(".")[0]) < 14:
        reasons["train"] = f"PyTorch needs macOS 14. {_TRAINING}."
        reasons |= dict.fromkeys(["endpoint", "simulate", "speech"], "Its video library, PyAV, needs macOS 14.")
    if "train" in reasons:
        reasons["dev"] = "The development tools need PyTorch too."
    return reasons


def main(wanted: str) -> None:
    """Print those of the comma-separated extras that can be installed, and say on standard error what is left out."""
    extras, reasons = wanted.replace(",", " ").split(), unavailable_extras()
    for extra in extras:
        if extra in reasons:
            print(f"The {extra} extra is left out. {reasons[extra]}", file=sys.stderr)
    print(",".join(extra for extra in extras if extra not in reasons))


if __name__ == "__main__":
    main(sys.argv[1])
