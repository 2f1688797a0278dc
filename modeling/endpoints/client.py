"""One request to an endpoint through the official client, and what came of it. Nothing here retries."""

import base64
import io
import os
import re
import time
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from pydantic import BaseModel, Field, ValidationError

from modeling.endpoints.config import Endpoint
from modeling.learn.zero_shot.prompts import Prompt
from modeling.learn.zero_shot.replies import storable_reply

if TYPE_CHECKING:
    from openai import APIStatusError

_LONGEST_REPLY, _LONGEST_QUOTE = 200_000, 300
# These turn down one prompt, and say nothing of the next. The last is llama.cpp's.
_REFUSALS = (
    "content_filter",
    "content_policy_violation",
    "invalid_prompt",
    "context_length_exceeded",
    "exceed_context_size_error",
)
# Of the servers' own errors, only "unavailable" and "overloaded" say that no work was done. A gateway's 502 or 504,
# or a 500, can come after the model has answered.
_TURNED_AWAY = (503, 529)
_ADDRESS_OR_MASKED_KEY = re.compile(r"\w+://\S+|\b\d+(?:\.\d+){3}(?::\d+)?|\S*\*{3}\S*")


@dataclass(frozen=True)
class Reply:
    text: str = ""
    is_refusal: bool = False
    is_cut_short: bool = False
    # They are None if the endpoint does not count them.
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


@dataclass(frozen=True)
class Failure:
    """A request that got no reply. Its cause holds neither the key nor the address."""

    cause: str
    may_pass: bool = False
    # The endpoint may have done the work, and charged for it.
    is_lost: bool = False
    retry_after: float | None = None
    # The parameter of the request that the endpoint objects to.
    parameter: str | None = None


class _Part(BaseModel):
    type: str = "text"
    text: str = ""


class _Message(BaseModel):
    content: str | list[_Part] | None = None
    refusal: str | None = None


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None


class _Usage(BaseModel):
    prompt_tokens: int | None = Field(default=None, ge=0, lt=2**31)
    completion_tokens: int | None = Field(default=None, ge=0, lt=2**31)


class _Completion(BaseModel):
    """What is read of a reply. The client's own classes check nothing, and servers differ in all the rest."""

    choices: list[_Choice] = Field(min_length=1)
    usage: _Usage | None = None


def message_content(prompt: Prompt) -> str | list[dict[str, Any]]:
    """Return a prompt as it is sent. Its picture is encoded anew from the pixels, so that no metadata goes along."""
    if not (picture := prompt.picture()):
        return prompt.text
    picture.save(encoded := io.BytesIO(), "JPEG", quality=90)
    address = f"data:image/jpeg;base64,{base64.b64encode(encoded.getvalue()).decode()}"
    return [{"type": "image_url", "image_url": {"url": address}}, {"type": "text", "text": prompt.text}]


class EndpointClient:
    def __init__(self, endpoint: Endpoint) -> None:
        # The client would take an organisation, headers and a log level from these. No argument turns them all off.
        for name in [name for name in os.environ if name.startswith("OPENAI_")]:
            del os.environ[name]
        import httpx2
        import openai

        self._endpoint = endpoint
        transport = openai.DefaultHttpxClient(
            # The default would follow a redirect, and send what is meant for this machine through a proxy.
            follow_redirects=False,
            trust_env=not endpoint.is_on_this_machine,
            # A request on an idle connection that the server has just closed would look like one whose reply was lost.
            limits=httpx2.Limits(max_keepalive_connections=0),
        )
        self._client = openai.OpenAI(
            base_url=endpoint.url,
            api_key=endpoint.key or "none",
            timeout=endpoint.timeout,
            # By default it sends a request twice more after a time-out or a 5xx, each of which may be charged.
            max_retries=0,
            http_client=transport,
        )

    def close(self) -> None:
        self._client.close()

    def ask(self, content: str | list[dict[str, Any]], parameters: dict[str, Any]) -> Reply | Failure:
        import openai

        messages: Any = [{"role": "user", "content": content}]
        try:
            response = self._client.chat.completions.with_raw_response.create(messages=messages, **parameters)
            completion = _Completion.model_validate(response.http_response.json())
        except openai.APIConnectionError as error:
            return self._read_connection_error(error.__cause__)
        except openai.APIStatusError as error:
            return self._read_error(error)
        except (ValidationError, ValueError):
            return Failure("Its reply is not a chat completion in JSON.", may_pass=True, is_lost=True)
        return self._read_completion(completion)

    def _read_connection_error(self, cause: BaseException | None) -> Failure:
        """Tell a request that never left from one that did. The client raises the same errors for both."""
        import httpx2

        if isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError):
            return Failure("It could not be reached.", may_pass=True)
        if isinstance(cause, httpx2.TimeoutException):
            return Failure(f"It did not answer within {self._endpoint.timeout} seconds.", may_pass=True, is_lost=True)
        return Failure("It broke off the connection.", may_pass=True, is_lost=True)

    def _read_completion(self, completion: _Completion) -> Reply:
        choice, tokens = completion.choices[0], (completion.usage or _Usage()).model_dump()
        if choice.message.refusal or choice.finish_reason == "content_filter":
            return Reply(is_refusal=True, **tokens)
        text = choice.message.content or ""
        if isinstance(text, list):
            text = "".join(part.text for part in text if part.type == "text")
        # A key such as "A" or "none" is no secret, and hiding it would change the answers.
        if len(self._endpoint.key) >= 16:
            text = text.replace(self._endpoint.key, "…")
        return Reply(storable_reply(text[:_LONGEST_REPLY]), is_cut_short=choice.finish_reason == "length", **tokens)

    def _read_error(self, error: "APIStatusError") -> Reply | Failure:
        status = error.status_code
        if status < 400:
            return Failure(f"It answered with a redirect ({status}). The operator must name its final address.")
        if status in (401, 403):
            # Its message is left out, since it may quote a part of the key.
            return Failure(f"It refused the key ({status}). The operator must check that.")
        if status == 400 and (error.code in _REFUSALS or error.type in _REFUSALS):
            return Reply(is_refusal=True)
        advice = " Check the setting model, and have the operator check the address." if status == 404 else ""
        return Failure(
            f"It answered with the status {status}{self._quote(error.body)}.{advice}",
            may_pass=(status in (408, 409, 429) or status >= 500) and error.code != "insufficient_quota",
            is_lost=status >= 500 and status not in _TURNED_AWAY,
            retry_after=_seconds_to_wait(error.response.headers.get("Retry-After", "")),
            parameter=error.param if status == 400 else None,
        )

    def _quote(self, body: object) -> str:
        """Return the message of an error in JSON, less the key and any address. A proxy's page is not quoted."""
        message = body.get("message") or body.get("detail") if isinstance(body, dict) else None
        if not isinstance(message, str):
            return ""
        parts = urlsplit(self._endpoint.url)
        message = _ADDRESS_OR_MASKED_KEY.sub("…", " ".join(message.split()[:_LONGEST_QUOTE])[:10_000])
        for secret in filter(None, (self._endpoint.key, parts.netloc, parts.hostname, parts.path)):
            message = re.sub(re.escape(secret), "…", message, flags=re.IGNORECASE)
        return f": “{storable_reply(message[:_LONGEST_QUOTE])}”"


def _seconds_to_wait(retry_after: str) -> float | None:
    """Read the header Retry-After, which holds seconds or a date."""
    if re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", retry_after):
        return float(retry_after)
    with suppress(ValueError, OverflowError):
        return max(parsedate_to_datetime(retry_after).timestamp() - time.time(), 0)
    return None
