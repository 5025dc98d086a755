"""A chat server's URL, and the API key that belongs to it."""

import os
import re

import httpx

from kgstore.errors import InputError
from kgstore.parameters import format_parameter

_OPENAI_URL = "https://api.openai.com/v1"
_KEY_VARIABLE_BY_HOST = {
    "api.anthropic.com": "ANTHROPIC_API_KEY",
    "generativelanguage.googleapis.com": "GEMINI_API_KEY",
    "openrouter.ai": "OPENROUTER_API_KEY",
}
_DEFAULT_PATH_BY_DOMAIN = {
    ".azure.com": "/openai/v1",
    "generativelanguage.googleapis.com": "/v1beta/openai",
    "openrouter.ai": "/api/v1",
}


class Endpoint:
    """The URLs and the API key of one chat server.

    A key from the environment is used only for the server that its variable is for.
    """

    def __init__(self, base_url: str | None, api_key: str | None) -> None:
        default_url = os.environ.get("OPENAI_BASE_URL") or _OPENAI_URL
        self.url = _parse_base_url(base_url or default_url)
        self.completions_url = self.url.copy_with(
            raw_path=self.url.raw_path.partition(b"?")[0]
            + b"/chat/completions"
            + (b"?" + self.url.query if self.url.query else b"")
        )
        self._key_variable: str | None = None
        if api_key is None:
            variables = _list_key_variables(self.url, default_url)
            self._key_variable = next(
                filter(os.environ.get, variables), next(iter(variables), None)
            )
            api_key = os.environ.get(self._key_variable or "", "")
        self.api_key = api_key.strip()
        if not re.fullmatch("[!-~]*", self.api_key):
            raise InputError(
                f"the API key in {self._key_variable or 'api_key'} contains a space or a non-ASCII "
                "character"
            )

    def build_headers(self) -> dict[str, str]:
        """Build the authentication headers, which are empty if there is no key."""
        if not self.api_key:
            return {}
        headers = {"Authorization": f"Bearer {self.api_key}"}
        # Azure's deployment URLs take a key in `api-key`, but an Entra ID JWT only as a bearer.
        is_deployment = self.url.query or "/openai/deployments/" in self.url.path
        if is_deployment and not self.api_key.startswith("eyJ"):
            headers["api-key"] = self.api_key
        return headers

    def describe_key_remedy(self) -> str:
        """Describe how to correct a missing or rejected key, without quoting it."""
        if self.api_key:
            return f"check {self._key_variable or 'api_key'}"
        variable = self._key_variable or f"OPENAI_API_KEY, with OPENAI_BASE_URL={self.url}"
        return f"no key was sent: set {variable}"


def _list_key_variables(url: httpx.URL, default_url: str) -> list[str]:
    """Return the variables whose key may be sent to `url`, in order of precedence."""
    variables = []
    if url.scheme == "https" and url.port is None and url.host in _KEY_VARIABLE_BY_HOST:
        variables.append(_KEY_VARIABLE_BY_HOST[url.host])
    if _has_same_origin(url, os.environ.get("AZURE_OPENAI_ENDPOINT", "")):
        variables.append("AZURE_OPENAI_API_KEY")
    if _has_same_origin(url, default_url):
        variables.append("OPENAI_API_KEY")
    return variables


def _has_same_origin(url: httpx.URL, other_url: str) -> bool:
    other = _parse_url(other_url)
    return (url.scheme, url.host, url.port) == (other.scheme, other.host, other.port)


def _parse_url(text: str) -> httpx.URL:
    """Parse `text`, returning an empty URL if it is malformed."""
    try:
        url = httpx.URL(text.strip())
        return url if url.host and (url.port or 0) in range(2**16) else httpx.URL()
    except httpx.InvalidURL, UnicodeError:
        return httpx.URL()


def _parse_base_url(text: str) -> httpx.URL:
    """Validate a base URL, and add the provider's default path if it has none.

    No message quotes `text`, since a malformed URL may hold a secret.
    """
    url = _parse_url(text)
    has_other_parts = url.userinfo or url.fragment or set(url.params) - {"api-version"}
    if url.scheme not in ("http", "https") or has_other_parts:
        raise InputError(
            f"{format_parameter('base_url')} must be like http://localhost:11434/v1, with no "
            "password, and no query except Azure's api-version; a key belongs in OPENAI_API_KEY"
        )
    default_paths = (
        path for domain, path in _DEFAULT_PATH_BY_DOMAIN.items() if url.host.endswith(domain)
    )
    path = url.raw_path.partition(b"?")[0].decode().rstrip("/").removesuffix("/chat/completions")
    return url.copy_with(path=path or next(default_paths, "/v1"))
