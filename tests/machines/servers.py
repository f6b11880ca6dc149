"""A real sshd and a real Slurm on loopback. They need the namespaces of apart.sh."""

import contextlib
import os
import shutil
import socket
import subprocess
from pathlib import Path

import psutil

from tests.support.waiting import wait_until


def _run(*words, **options):
    return subprocess.run(list(map(str, words)), capture_output=True, text=True, check=False, **options)


class Sshd:
    """`bin` comes first on its PATH. `settings` reach it."""

    def __init__(self, folder, slurm_conf=""):
        self.home, self.bin, self._folder, self._slurm_conf = (
            folder / "home",
            folder / "bin",
            folder,
            slurm_conf,
        )
        for made in (self.home / "work", self.bin):
            made.mkdir(parents=True)
        for key in ("host", "user"):
            _run("ssh-keygen", "-t", "ed25519", "-N", "", "-f", folder / key)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.known_hosts, self.config = folder / "known_hosts", folder / "config"
        self.known_hosts.write_text(f"[127.0.0.1]:{self.port} {(folder / 'host.pub').read_text()}")
        self.config.write_text(
            f"Host far\nHostName 127.0.0.1\nPort {self.port}\nIdentityFile {folder}/user\n"
            f"UserKnownHostsFile {self.known_hosts}\nIdentitiesOnly yes\nSendEnv *\n"
        )
        self.settings = {"ssh": "far", "ssh_options": ["-F", str(self.config)], "folder": "~/work"}
        self._server = None

    @property
    def logins(self):
        return (self._folder / "log").read_text().count("Accepted publickey")

    def start(self):
        Path("/run/sshd").mkdir(exist_ok=True)
        options = {
            "ListenAddress": f"127.0.0.1:{self.port}",
            "HostKey": self._folder / "host",
            "AuthorizedKeysFile": self._folder / "user.pub",
            "StrictModes": "no",
            "PidFile": "none",
            "PermitRootLogin": "yes",
            "AcceptEnv": "*",
            "SetEnv": f"HOME={self.home} SLURM_CONF={self._slurm_conf} PATH={self.bin}:/usr/bin:/bin",
        }
        words = [f"-o{name}={value}" for name, value in options.items()]
        self._server = psutil.Popen(
            [shutil.which("sshd"), "-D", "-f", os.devnull, "-E", self._folder / "log", *words]
        )
        wait_until(self._server.net_connections, "sshd to listen")

    def stop(self):
        """Cuts every connection, and takes no more."""
        if server := self._server:
            self._server = None
            for process in [*server.children(recursive=True), server]:
                with contextlib.suppress(psutil.Error):
                    if process.name().startswith("sshd"):
                        process.kill()
            server.wait()

    def stand_in(self, name, script):
        (self.bin / name).write_text(f"#!/bin/bash\n{script}\n")
        (self.bin / name).chmod(0o755)


class Cluster:
    """One node of eight CPUs, with accounts. The partition `urgent` pre-empts `main`."""

    def __init__(self, folder):
        self.conf, self.conf_without_accounts = folder / "slurm.conf", folder / "plain.conf"
        self._folder, self._daemons = folder, []

    def run(self, *words):
        return _run(*words, env={"PATH": os.environ["PATH"], "SLURM_CONF": str(self.conf)}).stdout.strip()

    def jobs(self, states="all"):
        return self.run("squeue", "-h", "-t", states, "-o", "%i").split()

    def __enter__(self):
        folder = self._folder
        self._write_settings()
        munge = {
            "key-file": "key",
            "socket": "munge",
            "pid-file": "munge.pid",
            "seed-file": "seed",
            "log-file": "m.log",
        }
        self._start(
            "munged", "--foreground", "--force", *(f"--{key}={folder / name}" for key, name in munge.items())
        )
        database = ("--no-defaults", "--user=root", f"--datadir={folder}/db")
        _run("mariadb-install-db", *database, "--skip-test-db")
        self._start(
            "mariadbd",
            *database,
            f"--socket={folder}/db.sock",
            "--bind-address=127.0.0.1",
            "--skip-grant-tables",
        )
        wait_until((folder / "db.sock").exists, "the database")
        self._start("slurmdbd", "-D")
        wait_until(self._daemons[-1].net_connections, "slurmdbd")
        wait_until(lambda: "root" in self.run("sacctmgr", "-n", "list", "user"), "the accounts")
        self._start("slurmctld", "-D")
        self._start("slurmd", "-D")
        self.wait_for_node()
        return self

    def __exit__(self, *_):
        for daemon in reversed(self._daemons):
            daemon.kill()
            daemon.wait()

    def wait_for_node(self):
        wait_until(lambda: self.run("sinfo", "-h", "-p", "main", "-o", "%t") == "idle", "an idle node")

    def _start(self, *words):
        with open(self._folder / f"{words[0]}.out", "w") as log:
            environment = {"PATH": os.environ["PATH"], "SLURM_CONF": str(self.conf)}
            self._daemons.append(psutil.Popen(words, stdout=log, stderr=log, env=environment))

    def _write_settings(self):
        folder = self._folder
        common = {"SlurmUser": "root", "AuthInfo": f"socket={folder}/munge"}
        storage = {
            "StorageType": "accounting_storage/mysql",
            "StorageHost": "127.0.0.1",
            "StorageUser": "root",
        }
        daemon = {"DbdHost": "localhost", "DbdAddr": "127.0.0.1", "PidFile": folder / "dbd.pid"}
        cluster = {
            "ClusterName": "trial",
            "SlurmctldHost": "localhost(127.0.0.1)",
            "StateSaveLocation": folder / "state",
            "SlurmdSpoolDir": folder / "spool",
            "SlurmctldPidFile": folder / "controller.pid",
            "SlurmdPidFile": folder / "node.pid",
            "ProctrackType": "proctrack/linuxproc",
            "SelectType": "select/cons_tres",
            "SelectTypeParameters": "CR_CPU_Memory",
            "DefMemPerCPU": 200,
            "SchedulerParameters": "batch_sched_delay=0,sched_min_interval=0,sched_interval=1",
            "PreemptType": "preempt/partition_prio",
            "PreemptMode": "CANCEL",
            "JobAcctGatherType": "jobacct_gather/linux",
            "JobAcctGatherParams": "OverMemoryKill",
            "JobAcctGatherFrequency": "task=1",
            "KillWait": 2,
            "MailProg": "/bin/true",
            "SlurmdParameters": "config_overrides",
            "NodeName": "localhost NodeAddr=127.0.0.1 CPUs=8 RealMemory=4000",
            "PartitionName": "main Nodes=ALL Default=YES\nPartitionName=urgent Nodes=ALL PriorityTier=9",
        }
        accounts = {
            "AccountingStorageType": "accounting_storage/slurmdbd",
            "AccountingStorageHost": "127.0.0.1",
            "AccountingStoragePass": folder / "munge",
        }
        files = {
            folder / "slurmdbd.conf": common | storage | daemon,
            self.conf: common | cluster | accounts,
            self.conf_without_accounts: common | cluster,
        }
        for path, settings in files.items():
            path.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
        (folder / "key").write_bytes(os.urandom(256))
        for private in ("key", "slurmdbd.conf"):
            (folder / private).chmod(0o600)
        for made in ("state", "spool"):
            (folder / made).mkdir()
