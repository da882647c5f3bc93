"""Unpack Debian 13's 32-bit Arm MicroPython, and the emulator that runs it, into hebbfuse's cache folder.

Needs a Debian machine (12 or later) but not root, and installs nothing on the system. A 64-bit MicroPython is no
substitute: its viper integers do not wrap at 32 bits, and it loads no Cortex-M code.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from hebbfuse.sim.interpreter import find_micropython, micropython_folder

SUITE = "trixie"
KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
ARM_PACKAGES = ("micropython", "libc6", "libgcc-s1", "libffi8", "libmbedcrypto16", "libmbedtls21", "libmbedx509-7")


def run(*command: str | Path, cwd: Path | None = None) -> str:
    """Return a command's output, or stop with what it said."""
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def debian_mirror() -> str:
    """The mirror from which this machine takes Debian's main archive."""
    listed = run("apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI) $(RELEASE) $(COMPONENT)")
    for line in listed.splitlines():
        uri, release, component = [*line.split(), "", ""][:3]
        if component == "main" and "-" not in release and uri.rstrip("/").endswith(("/debian", "/debian.list")):
            return uri
    sys.exit(
        "apt's sources name no Debian mirror. Set HEBBFUSE_MICROPYTHON to the command of a 32-bit Arm MicroPython."
    )


def download(work: Path) -> list[Path]:
    """Fetch the packages through a private apt state, with signatures checked."""
    native = run("dpkg", "--print-architecture").strip()
    (work / "lists/partial").mkdir(parents=True)
    (work / "none").mkdir()
    (work / "status").touch()
    (work / "sources.list").write_text(f"deb [signed-by={KEYRING}] {debian_mirror()} {SUITE} main\n")
    settings = {
        "Dir::Etc::SourceList": work / "sources.list",
        "Dir::Etc::SourceParts": work / "none",
        "Dir::State::Lists": work / "lists",
        "Dir::State::Status": work / "status",
        "Dir::Cache": work,
        "APT::Architectures": f"{native},armhf",
        "Acquire::Languages": "none",
        "Acquire::Retries": 3,
    }
    apt = ["apt-get", *(f"-o{name}={value}" for name, value in settings.items())]
    run(*apt, "update", "--error-on=any")
    run(*apt, "download", f"qemu-user:{native}", *(f"{name}:armhf" for name in ARM_PACKAGES), cwd=work)
    return sorted(work.glob("*.deb"))


def unpack(packages: list[Path], root: Path) -> None:
    """Extract the packages, keeping of qemu's many static emulators only Arm's."""
    for package in packages:
        run("dpkg-deb", "--extract", package, root)
    for emulator in (root / "usr/bin").glob("qemu-*"):
        if emulator.name != "qemu-arm":
            emulator.unlink()
    (root / "lib").symlink_to("usr/lib")


def main() -> None:
    if find_micropython() is None:
        if not shutil.which("apt-get"):
            sys.exit("This needs Debian's apt. Elsewhere, set HEBBFUSE_MICROPYTHON to a 32-bit Arm MicroPython.")
        folder = micropython_folder()
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            root = Path(scratch, "root")
            unpack(download(Path(scratch)), root)
            shutil.rmtree(folder, ignore_errors=True)
            root.rename(folder)
    print(run(*find_micropython() or (), "-c", "import sys; print(sys.version, 'maxsize', sys.maxsize)"), end="")


if __name__ == "__main__":
    main()
