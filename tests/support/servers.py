"""Real PostgreSQL, Redis and S3 servers, each with a password and a folder of its own."""

import itertools
import json
import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import boto3
import botocore.exceptions
import psycopg
import redis
from botocore.config import Config

from recli.shared.downloads import conda
from recli.shared.site import Site

IS_ROOT = os.geteuid() == 0
_SETTINGS = Site.from_environment()
_given_ports = set()


def wait_until(condition, seconds=120, what="the condition"):
    """Returns the condition's first true value. The limit only keeps a hang from lasting."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.1)
    return value


def free_port():
    """Never the same twice: the kernel would repeat one whose server has yet to start."""
    while True:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            if (port := probe.getsockname()[1]) not in _given_ports:
                _given_ports.add(port)
                return port


def program(name, package):
    if found := shutil.which(name):
        return Path(found).resolve()
    # PostgreSQL refuses to run as root, and another user cannot read root's cache.
    site = replace(_SETTINGS, cache=Path("/var/cache/recli-tests")) if IS_ROOT else _SETTINGS
    return conda.program_folder(package, site, f"Put {name} on the PATH.") / name


def make_certificate(folder, user=None):
    """A self-signed certificate for localhost, and its key."""
    certificate, key = folder / "server.crt", folder / "server.key"
    request = "req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=localhost"
    options = [*request.split(), "-addext", "subjectAltName=DNS:localhost"]
    command = [program("openssl", "openssl"), *options, "-out", certificate, "-keyout", key]
    subprocess.run(command, check=True, capture_output=True)
    if user:
        shutil.chown(key, user)
    return certificate, key


class Server:
    stop_signal = signal.SIGTERM
    user = None
    errors = ()

    def __init__(self, host="127.0.0.1"):
        self.host, self.port, self.password = host, free_port(), secrets.token_hex(8)
        self.folder = Path(tempfile.mkdtemp(prefix="recli-test-"))
        self.process = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def start(self):
        log = self.folder / "output.log"
        with log.open("ab") as output:
            self.process = subprocess.Popen(
                self.command(), stdout=output, stderr=output, user=self.user, cwd=self.folder
            )

        def is_up():
            assert self.process.poll() is None, log.read_text()
            try:
                self.probe()
            except self.errors:
                return False
            return True

        wait_until(is_up, what=type(self).__name__)

    def stop(self, stop_signal=None):
        self.process.send_signal(stop_signal or self.stop_signal)
        self.process.wait()


class Postgres(Server):
    stop_signal = signal.SIGINT
    user = "nobody" if IS_ROOT else None
    errors = psycopg.OperationalError

    def __init__(self, host="127.0.0.1", durable=False):
        super().__init__(host)
        self._names, self._durable = itertools.count(), durable
        self._programs = program("initdb", "postgresql").parent
        (self.folder / "password").write_text(self.password)
        if self.user:
            shutil.chown(self.folder, self.user)
        options = ["--username=recli", "--auth=scram-sha-256", "--pwfile=password", "--no-sync"]
        subprocess.run(
            [self._programs / "initdb", "data", "--encoding=UTF8", "--no-locale", *options],
            cwd=self.folder,
            user=self.user,
            check=True,
            capture_output=True,
        )
        with (self.folder / "data" / "pg_hba.conf").open("a") as rules:
            rules.write("host all all samenet scram-sha-256\n")
        self.certificate, self._key = make_certificate(self.folder, self.user)

    def command(self):
        options = {
            "listen_addresses": self.host,
            "port": self.port,
            "unix_socket_directories": "",
            "fsync": self._durable,
            "max_connections": 600,
            "ssl": "on",
            "ssl_cert_file": self.certificate,
            "ssl_key_file": self._key,
        }
        return [
            self._programs / "postgres",
            "-D",
            "data",
            *(f"--{k}={v}" for k, v in options.items()),
        ]

    def url(self, name):
        return f"postgresql://recli:{self.password}@{self.host}:{self.port}/{name}"

    def probe(self):
        psycopg.connect(self.url("postgres")).close()

    def new_database(self, options=""):
        name = f"recli_{next(self._names)}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} {options}")
        return self.url(name)

    def drop_database(self, url):
        """Before its files reach the disk, from which deleting them all can take a minute."""
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")


class PgBouncer(Server):
    """Pools by transaction, and takes its sessions in turn, so that no client keeps one."""

    user, errors = Postgres.user, psycopg.OperationalError

    def __init__(self, postgres):
        super().__init__()
        self._postgres = postgres
        (self.folder / "users").write_text(f'"recli" "{postgres.password}"\n')
        settings = {"listen_addr": self.host, "listen_port": self.port, "unix_socket_dir": ""}
        settings |= {"pool_mode": "transaction", "server_round_robin": 1, "min_pool_size": 3}
        settings |= {"auth_type": "scram-sha-256", "auth_file": "users"}
        lines = ["[databases]", f"* = host={postgres.host} port={postgres.port}", "[pgbouncer]"]
        lines += [f"{name} = {value}" for name, value in settings.items()]
        (self.folder / "pgbouncer.ini").write_text("\n".join(lines) + "\n")
        if self.user:
            shutil.chown(self.folder, self.user)

    @staticmethod
    def program():
        return shutil.which("pgbouncer", path=os.environ["PATH"] + ":/usr/sbin")

    def command(self):
        return [self.program(), "pgbouncer.ini"]

    def through(self, url):
        return url.replace(f":{self._postgres.port}/", f":{self.port}/")

    def probe(self):
        psycopg.connect(self.through(self._postgres.url("postgres"))).close()


class Redis(Server):
    errors = redis.ConnectionError

    def __init__(self, host="127.0.0.1", tls=False):
        super().__init__(host)
        self.url = f"redis://:{self.password}@{host}:{self.port}/0"
        self._options = {"bind": host, "port": self.port, "requirepass": self.password, "save": ""}
        self._program = conda.redis_server(_SETTINGS)
        if tls:
            self.certificate, key = make_certificate(self.folder)
            self._options |= {"tls-port": (port := free_port()), "tls-auth-clients": "no"}
            self._options |= {"tls-cert-file": self.certificate, "tls-key-file": key}
            self.tls_url = f"rediss://:{self.password}@localhost:{port}/0"

    def command(self):
        return [
            self._program,
            *(part for k, v in self._options.items() for part in (f"--{k}", str(v))),
        ]

    def client(self):
        return redis.Redis.from_url(self.url)

    def probe(self):
        with self.client() as client:
            client.ping()


class S3(Server):
    """SeaweedFS, with one bucket."""

    stop_signal = signal.SIGKILL  # it would wait ten seconds for uploads to end
    errors = (botocore.exceptions.BotoCoreError, botocore.exceptions.ClientError)
    bucket = "recli"

    def __init__(self, host="127.0.0.1"):
        super().__init__(host)
        self._program = program("weed", "seaweedfs")
        self.environment = {
            "AWS_ENDPOINT_URL": f"http://{host}:{self.port}",
            "AWS_ACCESS_KEY_ID": "recli-test",
            "AWS_SECRET_ACCESS_KEY": self.password,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        keys = {"accessKey": "recli-test", "secretKey": self.password}
        identity = {"name": "recli", "credentials": [keys], "actions": ["Admin"]}
        (self.folder / "s3.json").write_text(json.dumps({"identities": [identity]}))

    def command(self):
        ports = {
            f"{part}.port{kind}": free_port()
            for part in ("master", "volume", "filer", "s3")
            for kind in ("", ".grpc")
        }
        options = {
            **ports,
            "dir": self.folder,
            "ip": self.host,
            "ip.bind": self.host,
            "s3.port": self.port,
            "s3.config": self.folder / "s3.json",
            "master.volumeSizeLimitMB": 1024,
            "volume.max": 64,
            "master.telemetry": "false",
            "s3.port.iceberg": 0,
            "s3.localSocket": self.folder / "s3.sock",
            "filer.localSocket": self.folder / "filer.sock",
        }
        return [self._program, "server", "-s3", *(f"-{k}={v}" for k, v in options.items())]

    def client(self):
        return boto3.session.Session().client(
            "s3",
            endpoint_url=self.environment["AWS_ENDPOINT_URL"],
            aws_access_key_id="recli-test",
            aws_secret_access_key=self.password,
            region_name="us-east-1",
            config=Config(retries={"total_max_attempts": 1}),
        )

    def probe(self):
        client = self.client()
        if not client.list_buckets()["Buckets"]:
            client.create_bucket(Bucket=self.bucket)
        client.put_object(Bucket=self.bucket, Key="probe", Body=b"x" * 4096)
