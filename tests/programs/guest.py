"""Boots the emulated host, saves the files that it lists, and joins its harness to stdio."""

import ctypes
import os
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path

PR_SET_PDEATHSIG = 1

kernel, initrd, tree = sys.argv[1:]
machine = "-M virt -cpu neoverse-n1 -icount shift=0 -m 512 -nic none -no-reboot"
ports = "-display none -monitor none -serial stdio"
boot = ["-kernel", kernel, "-initrd", initrd, "-append", "console=null quiet panic=-1"]
qemu = subprocess.Popen(
    ["qemu-system-aarch64", *machine.split(), *ports.split(), *boot],
    stdin=subprocess.PIPE,
    stdout=subprocess.PIPE,
    bufsize=0,
    preexec_fn=lambda: ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL),
)
files = {}
while (line := qemu.stdout.readline().decode()) not in ("ready\n", ""):
    name, _, text = line.partition("=")
    files[name] = files.get(name, "") + text
for name, text in files.items():
    path = Path(tree, name.lstrip("/"))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)

requests, answers = os.fdopen(0, "rb", 0), os.fdopen(1, "wb", 0)
threading.Thread(target=shutil.copyfileobj, args=(requests, qemu.stdin), daemon=True).start()
shutil.copyfileobj(qemu.stdout, answers)
os._exit(1)
