"""Install each host from its maker's package, then check Brain inside it with only loopback reachable."""

# ruff: noqa: T201

import argparse
import json
import os
import pkgutil
import shutil
import socket
import subprocess
import sys
import tempfile
import traceback
from importlib import import_module
from pathlib import Path
from types import ModuleType

from host_checks import hosts
from host_checks.bench import Bench

NAMES = [module.name.replace("_", "-") for module in pkgutil.iter_modules(hosts.__path__)]


def module_of(name: str) -> ModuleType:
    return import_module(f"{hosts.__name__}.{name.replace('-', '_')}")


def install(package: str, folder: Path) -> None:
    name, _, version = package.rpartition("@")
    manifest = folder / "node_modules" / name / "package.json"
    if not manifest.exists() or json.loads(manifest.read_bytes())["version"] != version:
        folder.mkdir(parents=True, exist_ok=True)
        options = ("--prefix", str(folder), "--save-exact", "--no-audit", "--no-fund")
        subprocess.run(["npm", "install", *options, package], check=True)


def run_isolated(names: list[str], programs: Path) -> int:
    """Run this program again in a network namespace of its own, without the user's environment."""
    env = {"PATH": f"{os.environ['PATH']}:/usr/sbin:/sbin", "PYTHONPATH": os.environ["PYTHONPATH"]}
    namespace = ["unshare", "--net", *(["--map-root-user"] if os.geteuid() else [])]
    loopback = ["sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    again = [sys.executable, "-P", "-m", "host_checks", "--isolated", "--programs", str(programs), *names]
    return subprocess.run([*namespace, *loopback, *again], env=env, check=False).returncode


def check_host(name: str, programs: Path) -> bool:
    module = module_of(name)
    print(f"{name} ({module.PACKAGE})", flush=True)
    bench = Bench(name, programs / "node_modules" / ".bin" / module.PROGRAM)
    try:
        module.check(bench)
    except Exception:
        bench.check("the checks run to their end", False, traceback.format_exc())
    if bench.failed:
        print(f"{name}: {len(bench.failed)} failed. Its home and requests are kept in {bench.root}")
    else:
        shutil.rmtree(bench.root, ignore_errors=True)
    return not bench.failed


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/check-hosts", description=__doc__)
    parser.add_argument("hosts", nargs="*", metavar="HOST", help=f"{', '.join(NAMES)}. Default: all.")
    parser.add_argument("--programs", type=Path, metavar="FOLDER", help="Keep the hosts here between runs.")
    parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    names = options.hosts or NAMES
    if unknown := set(names) - set(NAMES):
        parser.error(f"There is no host {min(unknown)!r}. Choose from {', '.join(NAMES)}.")
    if options.isolated:
        if [interface for _, interface in socket.if_nameindex()] != ["lo"]:
            sys.exit("More than loopback is reachable, so no host was run.")
        return sum(not check_host(name, options.programs) for name in names)
    with tempfile.TemporaryDirectory(prefix="brain-hosts-") as fresh:
        programs = (options.programs or Path(fresh)).absolute()
        for name in names:
            install(module_of(name).PACKAGE, programs)
        return run_isolated(names, programs)


sys.exit(main())
