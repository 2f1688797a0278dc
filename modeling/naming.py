"""What a run's model and its figures are called in tables."""

from modeling.models import METRICS, Run
from releases.models import DIALOGS

# The columns of the SIMMC-VR paper's Table 5, then the rest.
DIALOG_METRICS = {
    **{"slot_f1": "Slot F1", "act_f1": "Intent F1", "joint_accuracy": "Joint"},
    **{"object_f1": "Coref F1", "failure_f1": "Failure F1", "bleu": "BLEU"},
}
MORE_DIALOG_METRICS = {
    **{"object_f1_now": "Coref F1, not back in time", "object_f1_back": "Coref F1, back in time"},
    **{"request_slot_f1": "Request slot F1", "joint_without_objects": "Joint, less objects"},
    "corpus_bleu": "Corpus BLEU",
}
_TEXT_MODELS, _IMAGE_MODELS = {"lstm": "LSTM", "bert": "BERT"}, {"vgg16": "VGGNet", "resnet50": "ResNet"}
_DIALOG_MODELS = {
    "guess": "Label distribution",
    "last-mentioned": "Last mentioned",
    "mm-dst": "MM-DST",
    "video": "Video",
}
_DESCRIPTIONS = {"pixels": " (predicted descriptions)", "none": " (no descriptions)"}


def metrics_for(task: str, every_one: bool = False) -> dict[str, str]:
    return METRICS if task != DIALOGS else DIALOG_METRICS | (MORE_DIALOG_METRICS if every_one else {})


def scale_of(metric: str) -> int:
    """BLEU stays a fraction, as in the paper. The others are in per cent."""
    return 1 if "bleu" in metric else 100


def figure_of(run: Run, metric: str) -> str:
    if (value := (run.metrics or {}).get(metric)) is None:
        return "–"
    return f"{value:.3f}" if scale_of(metric) == 1 else f"{value * 100:.1f}"


def inputs_of(run: Run) -> str:
    if run.task == DIALOGS:
        used = dict.fromkeys(name for names in run.details.get("used", {}).values() for name in names)
        return ", ".join(sorted(used)) or "–"
    return str(run.settings.get("inputs", "U"))


def encoders_of(run: Run) -> str:
    if run.task == DIALOGS:
        described = _DESCRIPTIONS.get(run.settings["descriptions"], "") if run.recipe in ("fast", "mm-dst") else ""
        return _DIALOG_MODELS.get(run.recipe, run.recipe) + described
    if run.recipe != "paper":
        return run.recipe
    text = _TEXT_MODELS[run.settings.get("text_model", "bert")]
    return f"{text} + {_IMAGE_MODELS[run.settings['image_model']]}" if "I" in inputs_of(run) else text


def model_name(run: Run) -> str:
    if run.task == DIALOGS:
        return encoders_of(run)
    return f"{encoders_of(run)}, {inputs_of(run)}" + ", gaze shuffled" * bool(run.settings.get("shuffle_gaze"))
