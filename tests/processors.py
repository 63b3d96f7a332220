"""The processors that have no C library here. Their programs include bare.h, and run under qemu."""

import subprocess
from pathlib import Path

HERE = Path(__file__).resolve().parent
_BARE = "-ffreestanding -nostdlib -static"
_M55 = "-mcpu=cortex-m55 -mfloat-abi=hard"
_AN547 = (
    "qemu-system-arm -M mps3-an547 -display none -monitor none -serial none -nic user,restrict=on -semihosting -kernel"
)
_RVV = "rv64,v=true,vlen=128,vext_spec=v1.0"
# The compiler and the emulator.
BARE = {
    "helium-gcc": (f"arm-none-eabi-gcc {_M55} -O2 {_BARE}", _AN547),
    "helium-clang": (f"clang-19 --target=arm-none-eabi {_M55} -O2 {_BARE}", _AN547),
    "hvx": (f"clang-19 --target=hexagon-unknown-elf -mv67 -mhvx -fuse-ld=lld -O2 {_BARE}", "qemu-hexagon"),
    "rvv": (f"clang-19 --target=riscv64-unknown-elf -march=rv64gcv -O2 {_BARE}", f"qemu-riscv64 -cpu {_RVV}"),
}


def libraries(compiler):
    """What ends this compiler's command."""
    if _M55 in compiler:  # Debian has no such library for clang, so it borrows gcc's
        command = ["arm-none-eabi-gcc", *_M55.split(), "-print-libgcc-file-name"]
        return [subprocess.check_output(command, text=True).strip(), f"-T{HERE}/an547.ld"]
    return [] if "-nostdlib" in compiler else ["-lm"]
