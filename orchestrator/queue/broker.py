"""Celery's queues in Redis. A message is only a job's id, and can be lost or repeated unharmed.

Messages are sent without a Celery app, which would obey its host's CELERY_* variables.
"""

import json
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import parse_qsl, urlencode, urlsplit

import kombu.exceptions
import redis

from recli.shared.errors import InputError, Unavailable
from recli.shared.store.database import Database
from recli.shared.versions import CODE

TASK = "recli.run_job"

_TIMEOUT_SECONDS = 5


class Broker:
    def __init__(self, url: str, database: Database) -> None:
        self._url, self._site = url, database.site
        # Workers with other code or another database never see these messages.
        self.prefix = f"recli:{database.identity}:{CODE}:"
        try:
            self._redis = redis.Redis.from_url(
                url, socket_timeout=_TIMEOUT_SECONDS, socket_connect_timeout=_TIMEOUT_SECONDS
            )
        except ValueError:
            raise InputError(
                "RECLI_BROKER_URL cannot be read. Write it as redis://:PASSWORD@HOST:6379/0, with "
                "rediss:// for TLS, and with special characters of the password as %XX."
            ) from None
        self.celery_url = _celery_url(url)
        self.transport_options = {
            "global_keyprefix": self.prefix,
            "socket_timeout": _TIMEOUT_SECONDS,
            "socket_connect_timeout": _TIMEOUT_SECONDS,
            "socket_keepalive": True,
        }

    def __str__(self) -> str:
        return self._site.redact(self._url)

    def ping(self) -> None:
        with self._errors():
            self._redis.ping()

    def send(self, queue: str, job_ids: list[int]) -> None:
        # A connection that waits for Redis to come back would hold up the caller's other duties.
        options = self.transport_options | {"max_retries": 0}
        with self._errors(), kombu.Connection(self.celery_url, transport_options=options) as own:
            producer = own.Producer(serializer="json")
            for job_id in job_ids:  # in version 2 of Celery's message protocol
                headers = {"lang": "py", "task": TASK, "id": f"{job_id}:{uuid.uuid4().hex}"}
                producer.publish([[job_id], {}, {}], routing_key=queue, headers=headers)

    def waiting(self, queue: str) -> list[int]:
        """The jobs that have a message in the queue now."""
        with self._errors():
            messages = self._redis.lrange(self.prefix + queue, 0, -1)
        return [int(json.loads(message)["headers"]["id"].split(":")[0]) for message in messages]

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (redis.RedisError, kombu.exceptions.KombuError) as error:
            raise Unavailable(
                f"Cannot use Redis at {self}: {self._site.redact(str(error))}\nCheck that it "
                "is running, and check RECLI_BROKER_URL. Unset that to run on this machine alone."
            ) from None


def _celery_url(url: str) -> str:
    """Celery spells a socket its own way, and trusts any certificate unless it is told not to."""
    parts = urlsplit(url)
    if parts.scheme == "unix":
        return "redis+socket" + url.removeprefix("unix")
    if parts.scheme == "rediss":
        query = {"ssl_cert_reqs": "required", **dict(parse_qsl(parts.query))}
        return parts._replace(query=urlencode(query)).geturl()
    return url
