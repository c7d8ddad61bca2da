"""Real servers for tests, each on 127.0.0.1 and in a scratch folder."""

import getpass
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from tests.sweep.sweeps import wait_until

ON_LOOPBACK = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0"]
SLURM_PROGRAMS = ["mungekey", "munged", "slurmctld", "slurmd", "sbatch", "scancel", "sinfo", "squeue"]

S3_SERVER = """
import os, sys
from moto.server import DomainDispatcherApplication, create_backend_app
from werkzeug.serving import run_simple

moto = DomainDispatcherApplication(create_backend_app)

def guarded(request, respond):
    is_delete = request["REQUEST_METHOD"] == "DELETE" or request["QUERY_STRING"].startswith("delete")
    if not (is_delete and os.path.exists(sys.argv[2])):
        return moto(request, respond)
    respond("403 Forbidden", [("Content-Type", "application/xml")])
    return [b"<Error><Code>AccessDenied</Code><Message>Access Denied</Message></Error>"]

run_simple("127.0.0.1", int(sys.argv[1]), guarded, threaded=True)
"""


def lacking(what):
    """CI has everything, so there a test fails where it would otherwise be skipped."""
    (pytest.fail if os.environ.get("SWEEP_TESTS_NEED_ALL") else pytest.skip)(f"this machine lacks {what}")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def is_open(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def serving(*arguments, **options):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(list(map(str, arguments)), **quiet | options) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                for each in [
                    psutil.Process(process.pid),
                    *psutil.Process(process.pid).children(recursive=True),
                ]:
                    with suppress(psutil.NoSuchProcess):
                        each.kill()


@contextmanager
def dask_scheduler(folder, **process):
    """Its scheduler file."""
    file = folder / "scheduler.json"
    options = [*ON_LOOPBACK, "--port", 0, "--no-dashboard", "--scheduler-file", file]
    with serving(sys.executable, "-P", "-m", "dask", "scheduler", *options, cwd=folder, **process):
        wait_until(lambda: file.exists() and file.read_text().endswith("}"))
        yield file


def dask_worker(file, name, *more, **options):
    arguments = [*ON_LOOPBACK, "--scheduler-file", file, "--name", name, "--nthreads", 1, "--no-nanny", *more]
    return serving(sys.executable, "-P", "-m", "dask", "worker", *arguments, cwd=file.parent, **options)


@contextmanager
def slurm():
    """A one-node cluster. Gives the path of its slurm.conf."""
    search = os.environ["PATH"] + ":/usr/sbin"
    found = {name: shutil.which(name, path=search) for name in SLURM_PROGRAMS}
    if not all(found.values()):
        lacking("SLURM (Debian's slurmctld, slurmd, slurm-client and munge)")
    with ExitStack() as stack:
        folder = Path(
            stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True))
        )
        folder.chmod(0o755)
        host, user = socket.gethostname().partition(".")[0], getpass.getuser()
        settings = {
            "ClusterName": "test",
            "SlurmctldHost": f"{host}(127.0.0.1)",
            "SlurmctldPort": free_port(),
            "SlurmdPort": free_port(),
            "SlurmUser": user,
            "SlurmdUser": user,
            "AuthInfo": f"socket={folder}/munge.sock",
            "CommunicationParameters": "NoCtldInAddrAny,NoInAddrAny",
            "StateSaveLocation": folder / "state",
            "SlurmdSpoolDir": folder / "spool",
            "SlurmctldPidFile": folder / "ctld.pid",
            "SlurmdPidFile": folder / "d.pid",
            "ProctrackType": "proctrack/linuxproc",
            "SelectType": "select/cons_tres",
            "SelectTypeParameters": "CR_CPU",
            "SlurmdParameters": "config_overrides",
            "NodeName": f"{host} NodeAddr=127.0.0.1 CPUs=2 RealMemory=4000",
            "PartitionName": "p Nodes=ALL Default=YES State=UP",
        }
        conf = folder / "slurm.conf"
        conf.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
        env = os.environ | {"SLURM_CONF": str(conf)}
        subprocess.run([found["mungekey"], "-c", "-k", folder / "munge.key"], check=True)
        files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
        stack.enter_context(serving(found["munged"], "-F", f"--socket={folder}/munge.sock", *files))
        wait_until((folder / "munge.sock").exists, seconds=20)
        for daemon in ("slurmctld", "slurmd"):
            stack.enter_context(serving(found[daemon], "-D", env=env))
        wait_until(lambda: b"idle" in subprocess.run(["sinfo"], env=env, capture_output=True).stdout)
        yield conf


@contextmanager
def s3(no_deletes):
    """A moto server with the bucket ``sweeps``. Gives the environment that leads to it.

    It refuses to delete while the file ``no_deletes`` exists.
    """
    import boto3

    port = free_port()
    endpoint = f"http://127.0.0.1:{port}"
    with serving(sys.executable, "-c", S3_SERVER, port, no_deletes):
        wait_until(lambda: is_open(port))
        keys = {"aws_access_key_id": "testing", "aws_secret_access_key": "dummy-secret"}
        boto3.client("s3", "us-east-1", endpoint_url=endpoint, **keys).create_bucket(Bucket="sweeps")
        yield {name.upper(): value for name, value in keys.items()} | {"AWS_ENDPOINT_URL": endpoint}
