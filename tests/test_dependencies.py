"""The environment markers in pyproject.toml, against the wheels that onnxruntime publishes."""

import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

PROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text(encoding="utf-8"))["project"]
PYTHONS = ("3.11", "3.12", "3.13", "3.14", "3.15")


def darwin(release):
    return f"Darwin Kernel Version {release}: Mon Jul 15 21:14:30 PDT 2024; root:xnu-10063.141.2~1/RELEASE"


@pytest.mark.parametrize(
    ("platform", "machine", "version", "pythons_with_wheels"),
    [
        ("linux", "x86_64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.106-3", PYTHONS[:4]),
        ("linux", "aarch64", "#45-Ubuntu SMP", PYTHONS[:4]),
        ("linux", "armv7l", "#1 SMP", ()),
        ("win32", "AMD64", "10.0.26100", PYTHONS[:4]),
        ("darwin", "arm64", darwin("25.1.0"), PYTHONS[:4]),
        ("darwin", "arm64", darwin("23.6.0"), PYTHONS[:4]),
        ("darwin", "arm64", darwin("22.6.0"), PYTHONS[:3]),
        ("darwin", "arm64", darwin("21.6.0"), ()),
        ("darwin", "x86_64", darwin("24.6.0"), PYTHONS[:3]),
        ("darwin", "x86_64", darwin("20.6.0"), ()),
        ("darwin", "x86_64", darwin("19.6.0"), ()),
        ("freebsd14", "amd64", "FreeBSD 14.1-RELEASE", ()),
    ],
)
def test_onnxruntime_is_required_only_where_it_has_a_wheel(platform, machine, version, pythons_with_wheels):
    requirements = map(Requirement, PROJECT["dependencies"])
    markers = [requirement.marker for requirement in requirements if requirement.name == "onnxruntime"]
    system = {"sys_platform": platform, "platform_machine": machine, "platform_version": version}
    required_on = tuple(
        python
        for python in PYTHONS
        if any(marker.evaluate(system | {"python_version": python}) for marker in markers)
    )
    assert required_on == pythons_with_wheels
