import argparse
import sys
from pathlib import Path

from debugger import terminal

SKILL = Path(terminal.__file__).with_name("SKILL.md")


def run(options: argparse.Namespace) -> None:
    sys.stdout.buffer.write(SKILL.read_bytes())
