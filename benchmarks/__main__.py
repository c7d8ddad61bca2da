"""Run every ``bench_*.py``, or those named, and print Markdown tables."""

import importlib
import sys
from pathlib import Path

from benchmarks.timing import print_table

available = sorted(path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py"))
if unknown := set(sys.argv[1:]) - set(available):
    sys.exit(f"No benchmark {', '.join(unknown)}. Choose from: {', '.join(available)}")

for name in sys.argv[1:] or available:
    module = importlib.import_module(f"benchmarks.bench_{name}")
    print(f"\n### {name}\n\n{module.__doc__.strip()}\n")
    print_table(module.rows())
