"""An HTTP client with the proxy and the certificate authorities that the environment names."""

import base64
import ipaddress
import os
import ssl
import urllib.request
from contextlib import suppress
from pathlib import Path

import httpx

from kgstore.errors import LlmError

_LOCAL_HOSTS = ("localhost", "127.0.0.1", "::1")
_CERTIFICATE_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")


def find_proxy(url: httpx.URL) -> httpx.Proxy | None:
    """Return the proxy for `url`. Its `url` attribute has no credentials, so it can be printed."""
    proxies = urllib.request.getproxies()
    scheme = url.scheme if url.scheme in proxies else "all"
    if scheme not in proxies or _is_proxy_bypassed(url, proxies.get("no", "")):
        return None
    address = proxies[scheme].strip()
    with suppress(httpx.InvalidURL, ValueError):
        proxy = httpx.Proxy(address if "://" in address else f"http://{address}")
        # A password with a raw `/`, `?` or `#` is parsed as part of the host or path.
        if proxy.url.host and "@" not in str(proxy.url):
            return proxy
    raise LlmError(
        f"{scheme.upper()}_PROXY must be like http://user:password@host:3128, with the scheme "
        "http, https, socks5 or socks5h, and special characters in the password percent-encoded"
    )


def list_proxy_secrets(proxy: httpx.Proxy | None) -> list[str]:
    """Return the Basic credentials and the password, or nothing for a proxy with no login."""
    if proxy is None or proxy.auth is None:
        return []
    _, password = proxy.auth
    return [_encode_login(proxy.auth), password]


def _encode_login(login: tuple[str, str]) -> str:
    return base64.b64encode(":".join(login).encode()).decode()


def create_client(url: httpx.URL, proxy: httpx.Proxy | None) -> httpx.Client:
    """Create a client that follows no redirects, so that a key never reaches another server."""
    uses_tls = "https" in (url.scheme, proxy and proxy.url.scheme)
    context = _create_ssl_context() if uses_tls else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if proxy and proxy.url.scheme in ("http", "https"):
        headers = (
            {"proxy-authorization": f"Basic {_encode_login(proxy.auth)}"} if proxy.auth else {}
        )
        proxy_context = context if proxy.url.scheme == "https" else None
        proxy = httpx.Proxy(proxy.url, headers=headers, ssl_context=proxy_context)
    limits = httpx.Limits(max_connections=None, max_keepalive_connections=None)
    return httpx.Client(proxy=proxy, verify=context, limits=limits, trust_env=False)


def _is_proxy_bypassed(url: httpx.URL, no_proxy: str) -> bool:
    """Match `NO_PROXY` as urllib does, and its CIDR ranges as curl does."""
    port = url.port or {"http": 80, "https": 443}[url.scheme]
    if url.host in _LOCAL_HOSTS or urllib.request.proxy_bypass(f"{url.host}:{port}"):
        return True
    for entry in no_proxy.split(","):
        with suppress(ValueError):
            if ipaddress.ip_address(url.host) in ipaddress.ip_network(entry.strip(), strict=False):
                return True
    return False


def _create_ssl_context() -> ssl.SSLContext:
    """Trust httpx's authorities, the system's, `SSL_CERT_DIR` and each named bundle."""
    context = httpx.create_ssl_context(trust_env=False)
    context.load_default_certs()
    # Many private authorities lack extensions that only strict mode requires; curl accepts them.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    for variable in _CERTIFICATE_VARIABLES:
        if path := os.environ.get(variable):
            try:
                if Path(path).is_dir():
                    context.load_verify_locations(capath=path)
                else:
                    context.load_verify_locations(cafile=path)
            except OSError as error:
                raise LlmError(
                    f"cannot load certificates from {variable}={path} ({error.strerror}); "
                    "it must name a PEM file"
                ) from None
    return context
