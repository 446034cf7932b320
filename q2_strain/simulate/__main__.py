"""Writes simulated files in the layouts of the real tools."""

import argparse
import importlib
from pathlib import Path


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m q2_strain.simulate", description=__doc__)
    parser.add_argument("kind", choices=["genes", "lineages", "pathways", "mags"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    generator = importlib.import_module(f"q2_strain.simulate.{arguments.kind}")
    generator.write_example(arguments.folder, arguments.seed)
    print("Wrote", *sorted(str(path) for path in arguments.folder.iterdir()))


if __name__ == "__main__":
    main()
