"""Where artifact files live: a folder, or an S3 bucket."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol
from urllib.parse import urlsplit

from recli.shared.errors import InputError, Unavailable, need_extra


@dataclass(frozen=True)
class StoredFile:
    name: str
    size: int
    modified: float


class Backend(Protocol):
    """A file appears whole or not at all. Any trouble but a missing file is `Unavailable`."""

    def upload(self, source: Path, name: str) -> None: ...

    def download(self, name: str, target: Path) -> None:
        """Raises FileNotFoundError if there is no such file."""

    def delete(self, name: str) -> None:
        """Does nothing if there is no such file."""

    def files(self) -> list[StoredFile]: ...


def backend_at(location: str, subfolder: str) -> Backend:
    if "://" not in location:
        return Folder(Path(location, subfolder))
    url = urlsplit(location)
    if url.scheme != "s3" or not url.netloc or "@" in url.netloc:
        raise InputError(
            "RECLI_ARTIFACTS must be a folder or s3://BUCKET/PREFIX. "
            "S3's address and keys go in AWS_ENDPOINT_URL and the other AWS variables."
        )
    need_extra("s3", "A store on S3", "boto3")
    return Bucket(url.netloc, f"{url.path.strip('/')}/{subfolder}".lstrip("/"))


@dataclass(frozen=True)
class Folder:
    path: Path

    def __str__(self) -> str:
        return str(self.path)

    def upload(self, source: Path, name: str) -> None:
        with self._errors(), self.scratch() as partial:
            shutil.copyfile(source, partial)
            self.adopt(partial, name)

    def download(self, name: str, target: Path) -> None:
        with self._errors():
            if found := (self.path / name).exists():
                shutil.copyfile(self.path / name, target)
        if not found:
            raise FileNotFoundError(name)

    def delete(self, name: str) -> None:
        with self._errors():
            (self.path / name).unlink(missing_ok=True)

    def files(self) -> list[StoredFile]:
        found = []
        with self._errors():
            for path in self.path.glob("*"):
                try:
                    stat = path.stat()
                except FileNotFoundError:  # renamed or deleted since it was listed
                    continue
                found.append(StoredFile(path.name, stat.st_size, stat.st_mtime))
        return found

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A path to write to, which is removed at the end unless it was adopted."""
        with self._errors():
            self.path.mkdir(parents=True, exist_ok=True)
        partial = self.path / f"{uuid.uuid4().hex}.partial"
        try:
            yield partial
        finally:
            partial.unlink(missing_ok=True)

    def adopt(self, partial: Path, name: str) -> None:
        with self._errors():
            with partial.open("rb") as file:
                os.fsync(file.fileno())
            partial.replace(self.path / name)

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise Unavailable(
                f"Cannot use the folder {self.path}: {error.strerror}. Free some space or check "
                "its permissions, or set RECLI_ARTIFACTS or RECLI_CACHE to another folder."
            ) from error


@dataclass(frozen=True)
class Bucket:
    bucket: str
    prefix: str

    def __str__(self) -> str:
        return f"s3://{self.bucket}/{self.prefix}"

    def upload(self, source: Path, name: str) -> None:
        with self._errors():
            self._client.upload_file(str(source), self.bucket, self._key(name))

    def download(self, name: str, target: Path) -> None:
        with self._errors():
            try:
                stored = self._client.get_object(Bucket=self.bucket, Key=self._key(name))
            except self._client.exceptions.NoSuchKey:
                raise FileNotFoundError(name) from None
            with target.open("wb") as file:
                shutil.copyfileobj(stored["Body"], file, 1 << 20)

    def delete(self, name: str) -> None:
        with self._errors():
            self._client.delete_object(Bucket=self.bucket, Key=self._key(name))

    def files(self) -> list[StoredFile]:
        prefix = self._key("")
        with self._errors():
            pages = self._client.get_paginator("list_objects_v2").paginate(
                Bucket=self.bucket, Prefix=prefix, Delimiter="/"
            )
            return [
                StoredFile(
                    item["Key"][len(prefix) :], item["Size"], item["LastModified"].timestamp()
                )
                for page in pages
                for item in page.get("Contents", ())
            ]

    def _key(self, name: str) -> str:
        return f"{self.prefix}/{name}"

    @cached_property
    def _client(self) -> Any:
        import boto3
        from botocore.config import Config

        retries = {"mode": "standard", "total_max_attempts": 3}
        config = Config(connect_timeout=10, read_timeout=30, retries=retries)
        return boto3.session.Session().client("s3", config=config)

    @contextmanager
    def _errors(self) -> Iterator[None]:
        from boto3.exceptions import Boto3Error
        from botocore.exceptions import BotoCoreError, ClientError

        try:
            yield
        except (Boto3Error, BotoCoreError, ClientError) as error:
            raise Unavailable(
                f"Cannot use {self}: {error}\nCheck that the bucket exists, and the variables "
                "AWS_ENDPOINT_URL, AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
            ) from None
