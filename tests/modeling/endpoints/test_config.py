import pytest

from modeling.endpoints.config import EndpointConfigError, read_endpoints

URL = {"DEIXIS_ENDPOINT_BIG_LAB_URL": "https://models.example.org/v1/"}


def test_variables_are_grouped_by_label_and_a_repr_shows_no_secret():
    given = {"KEY": " secret\n", "MODELS": "a/b, c:8b", "MAX_REQUESTS": "50", "ABOUT": ""}
    environment = URL | {f"DEIXIS_ENDPOINT_BIG_LAB_{name}": value for name, value in given.items()}
    (endpoint,) = read_endpoints(environment | {"OPENAI_BASE_URL": "https://other.example.org"}).values()
    assert (endpoint.label, endpoint.url, endpoint.key) == ("big_lab", "https://models.example.org/v1", "secret")
    assert (endpoint.models, endpoint.max_requests, endpoint.parallel) == (("a/b", "c:8b"), 50, 1)
    assert "secret" not in repr(endpoint) and "example" not in repr(endpoint)


@pytest.mark.parametrize(
    ("name", "value", "named"),
    [
        ("BIG_LAB_URL", "secret.example.org/v1", "BIG_LAB_URL"),
        ("BIG_LAB_URL", "https://me:secret@example.org/v1", "BIG_LAB_URL"),
        ("BIG_LAB_URL", "https://example.org/v1?key=secret", "BIG_LAB_URL"),
        ("BIG_LAB_URL", "https://example.org:secret/v1", "BIG_LAB_URL"),
        ("BIG_LAB_URL", "https://secret.example.org/v1/chat/completions", "BIG_LAB_URL"),
        ("BIG_LAB_KEY", "Bearer secret", "BIG_LAB_KEY"),
        ("BIG_LAB_PARALLEL", "0", "BIG_LAB_PARALLEL"),
        ("BIG_LAB_TOKEN", "secret", "BIG_LAB_TOKEN is not a setting"),
        ("OTHER_KEY", "secret", "OTHER_URL"),
    ],
)
def test_a_bad_variable_is_named_and_not_quoted(name, value, named):
    with pytest.raises(EndpointConfigError, match=named) as refusal:
        read_endpoints(URL | {f"DEIXIS_ENDPOINT_{name}": value})
    assert "secret" not in str(refusal.value)
