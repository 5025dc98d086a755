"""HTTP requests to a chat server, with secrets removed from responses and errors."""

import email.utils
import ssl
import threading
import time
import weakref
from contextlib import suppress
from typing import Any

import httpx
from socksio import SOCKSError

from kgstore.errors import LlmError
from kgstore.llm.endpoints import Endpoint
from kgstore.llm.http_client import create_client, find_proxy, list_proxy_secrets
from kgstore.llm.models import RequestFailedError
from kgstore.parameters import format_parameter

PROXY_LOGIN_REMEDY = "check the user name and password in HTTP_PROXY, HTTPS_PROXY or ALL_PROXY"
_MAX_CONNECT_SECONDS = 10
_MAX_RESPONSE_BYTES = 2**26
_MIN_REAL_KEY_LENGTH = 16
_MIN_REDACTED_LENGTH = 4


class TransientError(RequestFailedError):
    """A failure that a retry may avoid.

    Attributes:
        summary: The status or exception type. It has no text from the server, so it can be logged.
        delay: The seconds to wait before a retry, if the server gave a number.
        is_fatal: Whether the whole run should stop once the retries are exhausted.
    """

    def __init__(
        self, message: str, summary: str, delay: float | None = None, *, is_fatal: bool = False
    ) -> None:
        super().__init__(message)
        self.summary, self.delay, self.is_fatal = summary, delay, is_fatal


class ChatTransport:
    """A thread-safe connection pool for one endpoint, created at the first request."""

    def __init__(self, endpoint: Endpoint, timeout: float) -> None:
        self._endpoint, self._timeout = endpoint, timeout
        self._lock = threading.Lock()
        self._client: httpx.Client | None = None
        self._proxy: httpx.Proxy | None = None
        self._has_responded = False

    def _get_client(self) -> httpx.Client:
        with self._lock:
            if self._client is None:
                self._proxy = find_proxy(self._endpoint.url)
                self._client = create_client(self._endpoint.url, self._proxy)
                weakref.finalize(self, self._client.close)
            return self._client

    def post_body(self, body: dict[str, Any]) -> tuple[int, str, float | None]:
        """Send `body`. Return the status, the text without the key, and any advised retry delay."""
        content = bytearray()
        try:
            with self._get_client().stream(
                "POST",
                self._endpoint.completions_url,
                json=body,
                headers=self._endpoint.build_headers(),
                timeout=httpx.Timeout(
                    self._timeout, connect=min(_MAX_CONNECT_SECONDS, self._timeout)
                ),
            ) as response:
                for chunk in response.iter_bytes():
                    content += chunk
                    if len(content) > _MAX_RESPONSE_BYTES:
                        break
        except httpx.HTTPError as error:
            raise self._convert_transport_error(error) from None
        except SOCKSError as error:  # httpx does not convert it
            proxy_error = httpx.ProxyError(f"invalid SOCKS 5 handshake: {error}")
            raise self._convert_transport_error(proxy_error) from None
        self._has_responded = True
        text = content.decode(errors="replace")
        # A server may quote the key. But a dummy key, like `anything`, occurs in good replies.
        if len(self._endpoint.api_key) >= _MIN_REAL_KEY_LENGTH:
            text = text.replace(self._endpoint.api_key, "[key]")
        return response.status_code, text, _parse_retry_delay(response.headers)

    def _convert_transport_error(self, error: httpx.HTTPError) -> LlmError:
        """Build an error with the cause and remedy; a `TransientError` if a retry may help."""
        url, error_type = self._endpoint.url, type(error).__name__
        if isinstance(error, httpx.ReadTimeout):
            return TransientError(
                f"{url} sent nothing for {self._timeout:g} s; "
                f"raise {format_parameter('timeout')} or lower {format_parameter('concurrency')}",
                error_type,
            )
        cause: BaseException | None = error
        while cause and not isinstance(cause, ssl.SSLCertVerificationError):
            cause = cause.__cause__ or cause.__context__
        if isinstance(cause, ssl.SSLCertVerificationError):
            return LlmError(
                f"cannot verify the certificate of {url} ({cause.verify_message}); "
                "for a private authority, set SSL_CERT_FILE to its PEM file"
            )
        reason = self.redact_secrets(str(error)) or error_type
        if self._proxy is None:
            message = (
                f"cannot reach {url} ({reason}); start the server, "
                f"or check {format_parameter('base_url')}"
            )
        else:
            remedy = "check the proxy's variable, or add the host to NO_PROXY"
            message = (
                f"cannot reach {url} through the proxy {self._proxy.url} ({reason}); "
                f"{PROXY_LOGIN_REMEDY if reason.startswith('407') else remedy}"
            )
        is_unreachable = isinstance(
            error, httpx.ConnectError | httpx.ConnectTimeout | httpx.ProxyError
        )
        # A status of 5xx from the proxy may be transient.
        if is_unreachable and not self._has_responded and not reason.startswith("5"):
            return LlmError(message)
        return TransientError(message, error_type, is_fatal=is_unreachable)

    def redact_secrets(self, message: str) -> str:
        """Remove the API key and the proxy's password, which an error page may quote."""
        for secret in (self._endpoint.api_key, *list_proxy_secrets(self._proxy)):
            if len(secret) >= _MIN_REDACTED_LENGTH:
                message = message.replace(secret, "[secret]")
        return message


def _parse_retry_delay(headers: httpx.Headers) -> float | None:
    """Return the seconds to wait, from a header with milliseconds, seconds or a date."""
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after-ms"]) / 1000)
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after"]))
    with suppress(KeyError, ValueError):
        retry_time = email.utils.parsedate_to_datetime(headers["retry-after"])
        return max(0.0, retry_time.timestamp() - time.time())
    return None
