"""Every speed of divrec, each beside its peer or target: `python -m benchmarks [PART ...]`.

The parts run one after another, each in a process of its own. The last lines list the missed targets.
"""

import subprocess
import sys

PARTS = {
    "embedded": "embedded",
    "kafka": "kafka",
    "http": "http_server",
    "gateway": "http_server --gateway",
    "commands": "commands",
    "files": "files",
    "metrics": "metrics_cost",
    "breadth": "breadth",
    "scale": "scale",
    "tenfold": "kafka_scale tenfold",
    "shares": "kafka_scale shares",
    "soak": "soak",
}


def shortfalls(part: str) -> list[str]:
    """Runs a part, and passes its output on."""
    print(f"\n# {part}", flush=True)
    command, missed = [sys.executable, "-u", "-m", *f"benchmarks.{PARTS[part]}".split()], []
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        for line in process.stdout:
            print(line, end="", flush=True)
            if line.endswith("MISSED\n"):
                missed.append(line.rstrip())
    return [*missed, f"{part} failed"] if process.returncode else missed


def main(parts: list[str]) -> None:
    if unknown := set(parts) - PARTS.keys():
        sys.exit(f"No such part: {', '.join(sorted(unknown))}. The parts are {', '.join(PARTS)}.")
    missed = [line for part in parts or PARTS for line in shortfalls(part)]
    print("\n# Missed" if missed else "\nEvery target is met.", *missed, sep="\n")


if __name__ == "__main__":
    main(sys.argv[1:])
