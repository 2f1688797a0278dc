"""The settings of the recipe `zero-shot`. The web process checks them, so this module imports no torch."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field
from pydantic.dataclasses import dataclass

from modeling.learn.settings import DIALOGS, DeviceSettings, HubName, Inputs, Seed, SettingsError, validate_settings
from modeling.learn.zero_shot.templates import REPLY_PROMPT, RESPONSE_PROMPTS, STATE_PROMPT, PromptKind

ZERO_SHOT = "zero-shot"
MAX_PROMPT_LENGTH = 5000
_PROMPTS = ("prompt", "reply_prompt")
_FOR_RESPONSES, _FOR_DIALOGS = ("mode", "inputs", "history", "split_image"), ("reply_prompt",)
_FOR_LOCAL_MODELS = ("device", "precision", "split_image")
_REPLY_TOKENS = {"select": 16, "generate": 64, DIALOGS: 128}

Template = Annotated[
    str,
    Field(
        max_length=MAX_PROMPT_LENGTH,
        pattern=r"^[^\x00]*$",
        description=f"a text of at most {MAX_PROMPT_LENGTH:,} characters",
    ),
]


@dataclass(frozen=True, kw_only=True, config=ConfigDict(strict=True))
class ZeroShotSettings(DeviceSettings):
    recipe: Literal["zero-shot"] = "zero-shot"
    task: Annotated[str, Field(pattern=r"^\w{1,30}$", description="the name of a task")] = "verbal"
    model: HubName = "HuggingFaceTB/SmolVLM-256M-Instruct"
    mode: Literal["select", "generate"] = "select"
    inputs: Inputs = "auto"
    history: bool = False
    prompt: Template = ""
    reply_prompt: Template = ""
    reply_tokens: Annotated[int, Field(ge=1, le=32_768)] = _REPLY_TOKENS["select"]
    sample: Annotated[int, Field(ge=0, le=10_000_000)] = 0
    seed: Seed = 0
    split_image: bool = False

    @property
    def sees_picture(self) -> bool:
        return "I" in self.inputs

    @property
    def sees_gaze(self) -> bool:
        return "G" in self.inputs


@dataclass(frozen=True, kw_only=True, config=ConfigDict(strict=True))
class EndpointSettings(ZeroShotSettings):
    """The settings of a run that asks an endpoint. The server fills in the model and the cap if they are not given."""

    endpoint: Annotated[
        str,
        Field(pattern=r"^[a-z][a-z0-9_]{0,39}$", description="the label of an endpoint that the operator has named"),
    ]
    model: Annotated[
        str, Field(pattern=r"^[!-~]{0,200}$", description="a model's name at the endpoint, of at most 200 characters")
    ] = ""
    max_requests: Annotated[int, Field(ge=0, le=1_000_000)] = 0


def zero_shot_settings(task: str, given: Mapping[str, object]) -> ZeroShotSettings:
    """Check the given settings, and fill in the rest, with the whole text of each prompt."""
    if given.get("recipe", ZERO_SHOT) != ZERO_SHOT:
        raise SettingsError({"recipe": f"Must be the run's own recipe, {ZERO_SHOT}."})
    if given.get("task", task) != task:
        raise SettingsError({"task": f"Must be the run's own task, {task}."})
    usual = ZeroShotSettings(inputs="U" if task == DIALOGS else "auto")
    settings_class = EndpointSettings if "endpoint" in given else ZeroShotSettings
    settings = validate_settings(settings_class, given, {"task": task, "inputs": usual.inputs})
    if changed := [name for name in _unused_by_model(settings) if getattr(settings, name) != getattr(usual, name)]:
        raise SettingsError(dict.fromkeys(changed, "A run through an endpoint does not use this setting."))
    if changed := [name for name in unused_settings(task) if getattr(settings, name) != getattr(usual, name)]:
        raise SettingsError(dict.fromkeys(changed, f"The task {task} does not use this setting."))
    filled: dict[str, Any] = {}
    for name, kind in prompt_kinds(task, settings.mode).items():
        filled[name] = getattr(settings, name).replace("\r\n", "\n").strip() or kind.default
        if problem := kind.problem_with(filled[name]):
            raise SettingsError({name: problem})
    if settings.history and "{history}" not in filled["prompt"]:
        raise SettingsError({"prompt": "Must hold the placeholder {history}, since the run reads the history."})
    if "reply_tokens" not in given:
        filled["reply_tokens"] = _REPLY_TOKENS[DIALOGS if task == DIALOGS else settings.mode]
    return replace(settings, **filled)


def prompt_kinds(task: str, mode: str) -> dict[str, PromptKind]:
    """Return the kind of each prompt that a run needs, by the name of its setting."""
    if task == DIALOGS:
        return {"prompt": STATE_PROMPT, "reply_prompt": REPLY_PROMPT}
    return {"prompt": RESPONSE_PROMPTS[mode, task == "non_verbal"]}


def prompts_in(settings: Mapping[str, Any]) -> dict[str, str]:
    """Return the templates among a run's recorded settings. They may quote people's answers as examples."""
    return {name: settings[name] for name in _PROMPTS if name in settings}


def stored_settings(settings: ZeroShotSettings) -> dict[str, Any]:
    """Return the settings as a run records them: without those that its task or its kind of model does not use."""
    unused = (*unused_settings(settings.task), *_unused_by_model(settings))
    return {name: value for name, value in asdict(settings).items() if name not in unused}


def unused_settings(task: str) -> tuple[str, ...]:
    return _FOR_RESPONSES if task == DIALOGS else _FOR_DIALOGS


def _unused_by_model(settings: ZeroShotSettings) -> tuple[str, ...]:
    return _FOR_LOCAL_MODELS if isinstance(settings, EndpointSettings) else ()
