"""Calls to a service that scores text: deadline, retries, bounded concurrency and a circuit breaker."""

import json
import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import httpx
import tenacity

from spanguard.common.retry_after import retry_after_seconds
from spanguard.common.text import well_formed
from spanguard.config.judges import ServiceSettings
from spanguard.masking.masker import safe_error
from spanguard.otlp.tls import client_context

T = TypeVar("T")

_MAX_REPLY_BYTES = 4 << 20
_LONGEST_PAUSE = 600.0  # a Retry-After of days must not turn a guard off for good
_PASSING_STATUSES = frozenset({408, 429, 500, 502, 503, 504, 529})
# Providers also send these as HTTP 400 or 429. No other request, and no further try, would do better.
_ACCOUNT_PROBLEM = re.compile(
    r"credit balance|insufficient.(?:quota|credits|balance|funds)|billing.(?:hard.limit|not.active|error)"
    r"|api.key.(?:not.valid|invalid|expired)|(?:invalid|incorrect).api.key|api usage limits|budget has been exceeded"
    r"|(?:account|organization) (?:has been|is) (?:disabled|suspended|deactivated)|location is not supported"
    r"|invalid model|not a valid model|model.not.found",
    re.IGNORECASE,
)
_FILTER = re.compile(
    r"content.filter|content.management.policy|content.policy.violation|violat\w+ (?:our )?usage (?:policy|guidelines)"
    r"|requires moderation|content exists risk|data.inspection.failed",
    re.IGNORECASE,
)


class ServiceError(Exception):
    """The service gave no usable answer. The message holds no credential."""


class RequestError(ServiceError):
    """One request failed. `status` is 0 if no reply came."""

    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status
        self.blames_account = _ACCOUNT_PROBLEM.search(message) is not None
        self.blames_filter = _FILTER.search(message) is not None
        self.blames_request = (status in (400, 413, 422) or self.blames_filter) and not self.blames_account
        self.is_retryable = (status == 0 or status in _PASSING_STATUSES) and not self.blames_account


class Service:
    """One URL that takes and returns JSON. Thread-safe."""

    def __init__(self, label: str, url: httpx.URL, settings: ServiceSettings) -> None:
        self._label, self._url, self._settings = label, url, settings
        headers = {name: value.get_secret_value() for name, value in settings.headers.items()}
        key = settings.api_key.get_secret_value() if settings.api_key else ""
        tokens = [value.rpartition(" ")[2] for value in headers.values()]
        self._secrets = [key, url.password, *url.params.values(), *tokens]
        if key:
            headers.setdefault("authorization", f"Bearer {key}")
        self._client = httpx.Client(
            headers={"content-type": "application/json", "accept-encoding": "identity", **headers},
            verify=client_context(settings.tls),
            limits=httpx.Limits(max_connections=settings.max_concurrency),
        )
        self._slots = threading.BoundedSemaphore(settings.max_concurrency)
        self._lock = threading.Lock()
        self._failures = 0
        self._open_until = 0.0
        self._not_before = 0.0

    def call(self, attempt: Callable[[float], T]) -> T:
        """Runs `attempt(deadline)`, which calls `post`, and runs it again while it fails in a way that may pass."""
        deadline = time.monotonic() + self._settings.timeout
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(lambda error: isinstance(error, RequestError) and error.is_retryable),
            wait=tenacity.wait_random_exponential(0.25, max=8),
            stop=tenacity.stop_after_attempt(self._settings.retries + 1)
            | tenacity.stop_before_delay(self._settings.timeout),
            reraise=True,
        )
        with self._slot(deadline), self._breaker():
            return retrying(lambda: self._when_allowed(attempt, deadline))

    def post(self, body: object, deadline: float) -> Any:
        _, received = self.send(body, deadline)
        try:
            return json.loads(received)
        except (ValueError, RecursionError):
            raise ServiceError(f"{self._label} did not answer with JSON; check its URL") from None

    def send(self, body: object, deadline: float) -> tuple[httpx.Response, bytearray]:
        content = well_formed(json.dumps(body, ensure_ascii=False)).encode()
        timeout = max(deadline - time.monotonic(), 0.001)
        try:
            with self._client.stream("POST", self._url, content=content, timeout=timeout) as response:
                received = self._read(response, deadline)
        except httpx.TimeoutException:
            raise RequestError(f"{self._label} did not answer within {self._settings.timeout:g} s") from None
        except httpx.HTTPError as error:
            raise RequestError(f"{self._label} cannot be reached: {self.quote(str(error))}") from None
        if not response.is_success:
            raise self._refusal(response, received)
        return response, received

    def quote(self, words: str) -> str:
        """The service's own words, without credentials or values to hide."""
        return safe_error(words, self._secrets)

    def close(self) -> None:
        self._client.close()

    @contextmanager
    def _slot(self, deadline: float) -> Iterator[None]:
        if not self._slots.acquire(timeout=deadline - time.monotonic()):
            raise ServiceError(f"{self._label} was busy for {self._settings.timeout:g} s; raise max_concurrency")
        try:
            yield
        finally:
            self._slots.release()

    @contextmanager
    def _breaker(self) -> Iterator[None]:
        with self._lock:
            if self._failures >= self._settings.breaker_failures:
                if time.monotonic() < self._open_until:
                    raise ServiceError(f"calls to {self._label} are paused after {self._failures} failures in a row")
                self._open_until = time.monotonic() + self._settings.breaker_pause  # lets one trial call through
        try:
            yield
        except RequestError as error:
            with self._lock:
                self._failures = 0 if error.blames_request else self._failures + 1
                self._open_until = time.monotonic() + self._settings.breaker_pause
            raise
        self._failures = 0

    def _when_allowed(self, attempt: Callable[[float], T], deadline: float) -> T:
        wait = self._not_before - time.monotonic()
        if self._not_before >= deadline:
            raise ServiceError(f"{self._label} asked for a pause of {wait:.0f} s")
        time.sleep(max(wait, 0))
        return attempt(deadline)

    def _read(self, response: httpx.Response, deadline: float) -> bytearray:
        received = bytearray()
        for chunk in response.iter_bytes():
            received += chunk
            if len(received) > _MAX_REPLY_BYTES:
                raise ServiceError(f"{self._label} sent more than {_MAX_REPLY_BYTES >> 20} MiB")
            if time.monotonic() > deadline:  # httpx times each read, so a trickle would never end
                raise httpx.ReadTimeout("")
        return received

    def _refusal(self, response: httpx.Response, received: bytearray) -> RequestError:
        status = response.status_code
        if status in _PASSING_STATUSES and (pause := retry_after_seconds(response.headers.get("retry-after"))):
            self._not_before = time.monotonic() + min(pause, _LONGEST_PAUSE)
        words = received.decode(errors="replace")
        # Providers quote part of a refused key. Some send HTTP 403 for a filtered text too.
        is_about_key = status == 401 or (status == 403 and not _FILTER.search(words))
        detail = "check its api_key" if is_about_key else self.quote(words)
        return RequestError(f"{self._label} answered HTTP {status}: {detail}".rstrip(": "), status)


def url_under(base: str, path: str) -> httpx.URL:
    """`base` with `path` added unless it is there. A query, such as Azure's api-version, stays."""
    url = httpx.URL(base)
    return url.copy_with(path=url.path.rstrip("/").removesuffix(path) + path)
