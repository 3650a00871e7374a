"""How the benchmarks start YASA and GSSC: in their own environment, without a network."""

from pathlib import Path

PEERS = ("yasa", "gssc")
_ROOT = Path(__file__).parents[1]
PYTHON = _ROOT / ".peers" / "bin" / "python"


def peer_command(*words):
    if not PYTHON.exists():
        raise SystemExit("YASA and GSSC are not installed. Run `make peers`, or pass --no-peers.")
    script = _ROOT / "benchmarks" / "peers.py"
    return ["unshare", "-rn", PYTHON, "-I", "-W", "ignore", script, *words]
