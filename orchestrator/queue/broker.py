"""Redis, where workers ask for jobs and each has a Celery queue that the offers come on.

Any message can be lost or repeated unharmed. Offers are sent without a Celery app, which would
obey its host's CELERY_* variables.
"""

import json
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from typing import NamedTuple
from urllib.parse import parse_qsl, urlencode, urlsplit

import kombu.exceptions
import redis

from recli.shared.errors import InputError, Unavailable
from recli.shared.resources import Room
from recli.shared.store.database import Database
from recli.shared.store.records import WorkerRecord
from recli.shared.versions import CODE

TASK = "recli.run_job"
TERM_SECONDS = 3  # how long a vacancy, an offer and the lead hold unless they are renewed

_TIMEOUT_SECONDS = 5
_KEPT_SECONDS = 60  # the keys of a worker that has gone


@dataclass(frozen=True)
class Vacancy:
    worker: WorkerRecord
    slots: dict[str, str]  # the device of each free slot, by a ticket that is good for one job
    room: Room


class Offer(NamedTuple):
    worker: str
    ticket: str
    job_id: int
    token: int
    takes: Room


class Broker:
    def __init__(self, url: str, database: Database) -> None:
        self._url, self._site = url, database.site
        # Workers with other code or another database never see these messages.
        self.prefix = f"recli:{database.identity}:{CODE}:"
        self._vacancies, self._lead = f"{self.prefix}vacancies", f"{self.prefix}lead"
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

    def ask(self, vacancy: Vacancy) -> None:
        own = (vacancy.worker.name, f"_kombu.binding.{vacancy.worker.name}")
        with self._errors(), self._redis.pipeline() as commands:
            commands.rpush(self._vacancies, json.dumps(asdict(vacancy)))
            commands.ltrim(self._vacancies, -10_000, -1)
            for key in (self._vacancies, *(self.prefix + name for name in own)):
                commands.expire(key, _KEPT_SECONDS)
            commands.execute()

    def vacancies(self, wait: bool) -> list[Vacancy]:
        """Takes all that have come, oldest first. `wait` allows the first a second."""
        with self._errors(), self._redis.pipeline() as commands:
            first = self._redis.blpop([self._vacancies], 1) if wait else None
            commands.lrange(self._vacancies, 0, -1)
            commands.delete(self._vacancies)
            rest, _ = commands.execute()
        found = map(json.loads, [first[1], *rest] if first else rest)
        return [Vacancy(WorkerRecord(**own["worker"]), own["slots"], own["room"]) for own in found]

    def send(self, offers: Sequence[Offer]) -> None:
        # A connection that waits for Redis to come back would hold up the caller's other duties.
        options = self.transport_options | {"max_retries": 0}
        with self._errors(), kombu.Connection(self.celery_url, transport_options=options) as own:
            producer = own.Producer(serializer="json")
            for offer in offers:  # in version 2 of Celery's message protocol
                headers = {"lang": "py", "task": TASK, "id": uuid.uuid4().hex}
                producer.publish([list(offer), {}, {}], routing_key=offer.worker, headers=headers)

    def lead(self, name: str) -> bool:
        """Whether `name` has the lead for another term. Two may, for a moment, without harm."""
        with self._errors():
            if (leader := self._redis.get(self._lead)) not in (None, name.encode()):
                return False
            return bool(self._redis.set(self._lead, name, ex=TERM_SECONDS, nx=leader is None))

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
