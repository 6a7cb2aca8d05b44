"""Prints the figures as Markdown tables. Name some parts to run only those."""

import argparse

from benchmarks import (
    crowd,
    deciding_step,
    following,
    frames,
    growth,
    heavy_imports,
    http_calls,
    idle,
    image_chat,
    live,
    long,
    many,
    recorded_program,
    recording,
    replayed_files,
    sandbox,
    search,
    side_by_side,
)

PARTS = {
    "live": live,
    "following": following,
    "recording": recording,
    "program": recorded_program,
    "sandbox": sandbox,
    "frames": frames,
    "http": http_calls,
    "files": replayed_files,
    "growth": growth,
    "long": long,
    "many": many,
    "crowd": crowd,
    "images": image_chat,
    "idle": idle,
    "search": search,
    "deciding": deciding_step,
    "imports": heavy_imports,
}

parser = argparse.ArgumentParser(prog="scripts/benchmark", description=__doc__)
parser.add_argument("parts", nargs="*", metavar="PART", help=f"peer, {', '.join(PARTS)}")
chosen = parser.parse_args().parts or ["peer", *PARTS]
if unknown := set(chosen) - {"peer", *PARTS}:
    parser.error(f"there is no part {unknown.pop()!r}")
if "peer" in chosen:
    print(*side_by_side.report(), "", sep="\n", flush=True)
if own := [PARTS[name] for name in chosen if name in PARTS]:
    print("| Measure | Figure |", "|---|---|", sep="\n")
    for part in own:
        for figure in part.measure():
            print(f"| {figure.name} | {figure} |", flush=True)
