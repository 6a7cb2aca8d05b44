"""The ways to run a command. Each one adds a line to the log, and gives what its caller could see."""

import asyncio
import os
import shlex
import subprocess
import sys
import tempfile
from subprocess import DEVNULL, PIPE, STDOUT


def each_way(log):
    def sh(script):
        return ["sh", "-c", f"echo ran >> {shlex.quote(log)}; {script}"]

    done = subprocess.run(sh("echo out; echo err >&2; exit 3"), capture_output=True, text=True)
    found = [[done.returncode, done.stdout, done.stderr, done.args[0]]]
    found.append(subprocess.check_output(sh("tr a-z A-Z; echo e >&2"), input=b"in\xff", stderr=STDOUT).hex())
    found.append(len(subprocess.check_output(sh("head -c 300000 /dev/zero"), stderr=DEVNULL)))
    found += [os.system(shlex.join(sh("exit 2"))), subprocess.call(sh("kill -TERM $$"))]
    with os.popen(shlex.join(sh("echo piped"))) as pipe:
        found.append(pipe.read())
    with tempfile.TemporaryFile() as file:
        subprocess.run(sh("echo to a file"), stdout=file, cwd="/", env={**os.environ, "ADDED": "1"})
        found.append(os.pread(file.fileno(), 100, 0).decode())
    with subprocess.Popen(sh("echo first; exec sleep 60"), stdout=PIPE, text=True) as process:
        found.append(process.stdout.readline())
        process.terminate()
    found.append(process.returncode)
    try:
        subprocess.run(["no-such-program-here"])
    except FileNotFoundError as error:
        found.append(error.filename)

    async def later():
        process = await asyncio.create_subprocess_exec(*sh("echo async; exit 4"), stdout=PIPE)
        return [(await process.communicate())[0].decode(), process.returncode]

    return [*found, asyncio.run(later())]


def python(code):
    return subprocess.run([sys.executable, "-S", "-c", code], capture_output=True, text=True).stdout
