"""Redis, through Celery. A message is only a job's id, and can be lost or repeated unharmed."""

import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import parse_qsl, urlencode, urlsplit

import celery
import kombu.exceptions
import redis

from shared.errors import InputError, Unavailable
from shared.store.database import Database
from shared.versions import CODE

TASK = "recli.run_job"

_TIMEOUT_SECONDS = 5


class Broker:
    def __init__(self, url: str, database: Database) -> None:
        self._url, self._settings = url, database.settings
        # Workers with other code or another database never see these messages.
        self.prefix = f"recli:{database.identity}:{CODE}:"
        # Celery would let the variables of a user's other application override our settings.
        for variable in [name for name in os.environ if name.startswith("CELERY_")]:
            del os.environ[variable]
        try:
            self._redis = redis.Redis.from_url(
                url, socket_timeout=_TIMEOUT_SECONDS, socket_connect_timeout=_TIMEOUT_SECONDS
            )
        except ValueError:
            raise InputError(
                "RECLI_BROKER_URL cannot be read. Write it as redis://:PASSWORD@HOST:6379/0, with "
                "rediss:// for TLS, and with special characters of the password as %XX."
            ) from None
        self.app = celery.Celery("recli", broker=_celery_url(url), set_as_current=False)
        self.app.conf.update(
            accept_content=["json"],
            task_ignore_result=True,
            # Leases do the retrying. With late acks, Redis would redeliver every long job.
            task_acks_late=False,
            worker_cancel_long_running_tasks_on_connection_loss=True,  # spares acknowledged jobs
            task_publish_retry=False,
            worker_disable_prefetch=True,
            worker_enable_remote_control=False,
            broker_connection_retry_on_startup=True,
            broker_connection_max_retries=None,
            broker_channel_error_retry=True,
            broker_transport_options={
                "global_keyprefix": self.prefix,
                "socket_timeout": _TIMEOUT_SECONDS,
                "socket_connect_timeout": _TIMEOUT_SECONDS,
                "socket_keepalive": True,
            },
        )

    def __str__(self) -> str:
        return self._settings.redact(self._url)

    def ping(self) -> None:
        with self._errors():
            self._redis.ping()

    def send(self, queue: str, job_ids: list[int]) -> None:
        # A connection that waits for Redis to come back would hold up the caller's other duties.
        options = {"max_retries": 0}
        with self._errors(), self.app.connection_for_write(transport_options=options) as connection:
            producer = self.app.amqp.Producer(connection, auto_declare=False)
            for job_id in job_ids:
                task_id = f"{job_id}:{uuid.uuid4().hex}"
                self.app.send_task(TASK, [job_id], queue=queue, task_id=task_id, producer=producer)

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
                f"Cannot use Redis at {self}: {self._settings.redact(str(error))}\nCheck that it "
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
