"""Arguments and exit codes. Each command imports what it needs, so that the others start fast."""

import argparse
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

import ttlgen
from ttlgen.errors import Error

SUCCESS, FAILED, BAD_INPUT, INTERRUPTED = 0, 1, 2, 130


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    try:
        status: int = options.run(options)
        return status
    except KeyboardInterrupt:
        return INTERRUPTED
    except Error as error:
        print(error, file=sys.stderr)
    except ModuleNotFoundError as error:
        advice = "install ttlgen with its 'run' extra for C, or its 'opencl' extra for both targets"
        print(Error("ttlgen", f"this command needs {error.name}; {advice}"), file=sys.stderr)
    except OSError as error:
        print(Error(error.filename or "ttlgen", error.strerror or str(error)), file=sys.stderr)
    return BAD_INPUT


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="ttlgen", description=ttlgen.__doc__)
    parser.add_argument("--version", action="version", version=f"ttlgen {ttlgen.__version__}")
    commands = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")
    specs = argparse.ArgumentParser(add_help=False)
    specs.add_argument("specs", nargs="+", type=Path, metavar="SPEC", help="a file, or the specs directly in a folder")

    generate = commands.add_parser("generate", parents=[specs], help="write C and OpenCL")
    generate.set_defaults(run=_generate)
    generate.add_argument("-o", "--output", required=True, type=Path, metavar="DIR", help="the folder to write into")
    mode = generate.add_mutually_exclusive_group()
    mode.add_argument("--check", action="store_true", help="write nothing; fail if DIR is not up to date")
    mode.add_argument("--list", action="store_true", help="write nothing; print the paths of the outputs")
    mode.add_argument("--depfile", type=Path, metavar="FILE", help="also write the files read, as a Make rule")
    generate.add_argument("--depfile-target", type=Path, metavar="FILE", help="that rule's target (default: outputs)")

    verify = commands.add_parser("verify", parents=[specs], help="run every kernel against its reference")
    verify.set_defaults(run=_verify)
    verify.add_argument("--target", choices=("c", "opencl"), help="only this one of the spec's targets")
    return parser


def _generate(options: argparse.Namespace) -> int:
    from ttlgen.emit.plan import plan
    from ttlgen.spec.model import load_all

    if options.depfile_target and not options.depfile:
        raise Error("ttlgen", "--depfile-target needs --depfile")
    specs = load_all(options.specs)
    outputs = plan(specs)
    paths = [options.output / output.path for output in outputs]
    if options.list:
        sys.stdout.writelines(f"{path.as_posix()}\n" for path in paths)
        return SUCCESS

    from ttlgen.emit.depfile import check_destination, depfile
    from ttlgen.emit.generate import generate
    from ttlgen.emit.render import Renderer
    from ttlgen.emit.write import Update

    renderer = Renderer()
    spec_files = [spec.path for spec in specs]
    update = Update(options.output, generate(outputs, renderer), options.specs, spec_files)
    if options.check:
        if not (differences := "".join(update.differences())):
            return SUCCESS
        command = shlex.join(map(str, ["ttlgen", "generate", *options.specs, "-o", options.output]))
        print(f"{differences}To update the output, run: {command}", file=sys.stderr)
        return FAILED
    extras = {}
    if options.depfile:
        # A folder changes when a spec is added to it, and the package's first file holds the version.
        inputs = [*options.specs, *spec_files, *renderer.templates_read(), Path(ttlgen.__file__)]
        check_destination(options.depfile, [*inputs, *paths])
        extras[options.depfile] = depfile([options.depfile_target] if options.depfile_target else paths, inputs)
    update.apply(extras)
    return SUCCESS


def _verify(options: argparse.Namespace) -> int:
    from ttlgen.measure.verify import verify_all
    from ttlgen.spec.model import load_all

    status = SUCCESS
    for failure in verify_all(load_all(options.specs), options.target):
        print(failure, file=sys.stderr)
        status = FAILED
    return status
