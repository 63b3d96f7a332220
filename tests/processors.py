"""The processors that have no C library here. Their programs include bare.h, and run under qemu."""

import subprocess
from pathlib import Path

HERE = Path(__file__).resolve().parent
_BARE = "-ffreestanding -nostdlib -static"
_M55, _M7 = "-mcpu=cortex-m55 -mfloat-abi=hard", "-mcpu=cortex-m7 -mfloat-abi=hard"
_BOARD = "qemu-system-arm -M {} -display none -monitor none -serial none -nic user,restrict=on -semihosting -kernel"
_AN547, _AN500 = _BOARD.format("mps3-an547"), _BOARD.format("mps2-an500")
_RVV = "rv64,v=true,vlen=128,vext_spec=v1.0"
# The compiler and the emulator.
BARE = {
    "helium-gcc": (f"arm-none-eabi-gcc {_M55} -O2 {_BARE}", _AN547),
    "helium-clang": (f"clang-19 --target=arm-none-eabi {_M55} -O2 {_BARE}", _AN547),
    "m7-gcc": (f"arm-none-eabi-gcc {_M7} -O2 {_BARE}", _AN500),
    "m7-clang": (f"clang-19 --target=arm-none-eabi {_M7} -O2 {_BARE}", _AN500),
    "hvx": (f"clang-19 --target=hexagon-unknown-elf -mv67 -mhvx -fuse-ld=lld -O2 {_BARE}", "qemu-hexagon"),
    "rvv": (f"clang-19 --target=riscv64-unknown-elf -march=rv64gcv -O2 {_BARE}", f"qemu-riscv64 -cpu {_RVV}"),
}


def libraries(compiler):
    """What ends this compiler's command."""
    for flags in _M55, _M7:
        if flags in compiler:  # Debian has no such library for clang, so it borrows gcc's
            command = ["arm-none-eabi-gcc", *flags.split(), "-print-libgcc-file-name"]
            return [subprocess.check_output(command, text=True).strip(), f"-T{HERE}/boards.ld"]
    return [] if "-nostdlib" in compiler else ["-lm"]
