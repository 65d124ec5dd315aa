import argparse

from threadpoolctl import threadpool_limits

from benchmarks import speed
from benchmarks.speed import curves, library, serving, spaces

PARTS = {
    part.__name__: part
    for part in (
        library.predict, library.ridge, library.exported, library.fit, library.papers,
        library.start, spaces.spaces, spaces.shapley, curves.many_outputs,
        curves.large_field, serving.predictions, serving.large_jobs, serving.ask_and_tell,
    )
}  # fmt: skip

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=speed.__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=", ".join(PARTS))
    parts = parser.parse_args().parts
    print("| what | measured |\n| --- | --- |")
    with threadpool_limits(1):
        for name in parts:
            for what, figure in PARTS[name]():
                print(f"| {what} | {figure} |", flush=True)
