"""Arguments and exit codes. Each command imports what it needs, so that the others start fast."""

import argparse
import atexit
import gc
import os
import re
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import ttlgen
from ttlgen import shipped
from ttlgen.errors import Error, every_error
from ttlgen.progress import progress

if TYPE_CHECKING:
    from ttlgen.measure.selection import Selected
    from ttlgen.spec.model import Spec

SUCCESS, FAILED, BAD_INPUT, INTERRUPTED, PIPE_CLOSED = 0, 1, 2, 130, 141
DEFAULT_SIZE = 1920, 1080


def main(arguments: Sequence[str] | None = None) -> int:
    gc.set_threshold(100_000)  # or it scans tokens and trees over and over
    atexit.register(gc.freeze)  # and once more as Python exits
    options = _parser().parse_args(arguments)
    try:
        status: int = options.run(options)
        print(end="", flush=True)  # so that a failure to write is caught here
        return status
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python would complain as it exits
        return PIPE_CLOSED
    except Error as error:
        print(error, file=sys.stderr)
    except ExceptionGroup as group:  # of `every_error`
        print(*group.exceptions, sep="\n", file=sys.stderr)
    except ModuleNotFoundError as error:
        advice = "run `pip install 'ttlgen[run]'` for C, or `pip install 'ttlgen[opencl]'` for both targets"
        print(Error("ttlgen", f"this command needs {error.name}; {advice}"), file=sys.stderr)
    except MemoryError:
        print(Error("ttlgen", "there is too little memory; try a smaller size"), file=sys.stderr)
    except OSError as error:
        print(Error(error.filename or "ttlgen", error.strerror or str(error)), file=sys.stderr)
    return BAD_INPUT


class _Print(argparse.Action):
    """Like the action of --version, which would wrap a long path."""

    def __call__(self, parser: argparse.ArgumentParser, *_: object) -> None:
        print(self.const.as_posix())
        parser.exit()


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="ttlgen", description=ttlgen.__doc__)
    parser.add_argument("--version", action="version", version=f"ttlgen {ttlgen.__version__}")
    for option, folder in ("--cmake-dir", shipped.CMAKE), ("--template-dir", shipped.TEMPLATES):
        parser.add_argument(option, action=_Print, nargs=0, const=folder, help="print that folder and exit")
    commands = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")
    specs = argparse.ArgumentParser(add_help=False)
    specs.add_argument("specs", nargs="+", type=Path, metavar="SPEC", help="a file, or the specs directly in a folder")

    generate = commands.add_parser("generate", parents=[specs], help="write C and OpenCL")
    generate.set_defaults(run=_generate)
    generate.add_argument("-o", "--output", required=True, type=Path, metavar="DIR", help="the folder to write into")
    mode = generate.add_mutually_exclusive_group()
    mode.add_argument("--check", action="store_true", help="write nothing; fail if DIR is not up to date")
    mode.add_argument("--list", action="store_true", help="write nothing; print the paths of the specs' own outputs")
    mode.add_argument("--list-support", action="store_true", help="write nothing; print those of the shared headers")
    mode.add_argument("--list-inputs", action="store_true", help="write nothing; print the specs, with includes")
    mode.add_argument("--list-libraries", action="store_true", help="write nothing; print what the C files link with")
    mode.add_argument("--depfile", type=Path, metavar="FILE", help="also write the files read, as a Make rule")
    generate.add_argument("--depfile-target", type=Path, metavar="FILE", help="that rule's target (default: outputs)")

    init = commands.add_parser("init", help="write a first spec")
    init.set_defaults(run=_init)
    init.add_argument("spec", nargs="?", type=Path, default=Path("spec.yaml"), help="a new file (default: spec.yaml)")
    commands.add_parser("schema", help="print the JSON Schema of a spec, for editors").set_defaults(run=_schema)
    devices = commands.add_parser("devices", help="try the compiler, its instruction sets and the OpenCL devices")
    devices.set_defaults(run=_devices)
    install = commands.add_parser("install-opencl", help="install PoCL, unless an OpenCL device works already")
    install.set_defaults(run=_install_opencl)
    install.add_argument("folder", nargs="?", type=Path, metavar="DIR", help="default: in the user's data folder")

    run = argparse.ArgumentParser(add_help=False, parents=[specs])
    run.add_argument("--target", choices=("c", "opencl"), help="only this one of the spec's targets")
    run.add_argument("--kernel", action="append", metavar="NAME", help="only this kernel; may be repeated")
    verify = commands.add_parser("verify", parents=[run], help="run every kernel against its reference")
    verify.set_defaults(run=_verify)
    verify.add_argument(
        "--schedule", action="append", choices=("cpu", "gpu"), help="on OpenCL (default: the device's); may be repeated"
    )
    verify.add_argument("-j", "--jobs", type=_count, metavar="N", help="kernels at once (default: one for each core)")

    bench = commands.add_parser("bench", parents=[run], help="check and time every kernel")
    bench.set_defaults(run=_bench)
    bench.add_argument(
        "--size",
        action="append",
        help="of the output (default: 1920x1080); may be repeated",
        type=_size,
        metavar="WxH[xD]",
    )
    bench.add_argument("--json", action="store_true", help="print JSON instead of a table")

    tune = commands.add_parser("tune", parents=[run], help="search schedules, and store the winners")
    tune.set_defaults(run=_tune)
    tune.add_argument(
        "--size", default=DEFAULT_SIZE, help="of the output (default: 1920x1080)", type=_size, metavar="WxH[xD]"
    )
    tune.add_argument("--seconds", type=float, default=30, help="of timing, for each kernel and target (default: 30)")
    elsewhere = tune.add_mutually_exclusive_group()
    elsewhere.add_argument("--emit", type=Path, metavar="FILE", help="write a C program that times the candidates")
    elsewhere.add_argument("--results", type=Path, metavar="FILE", help="store the winners that such a program printed")

    plan = commands.add_parser("plan", parents=[specs], help="show tiles, halos, local memory and traffic")
    plan.set_defaults(run=_plan)
    plan.add_argument("--kernel", action="append", metavar="NAME", help="only this kernel; may be repeated")
    plan.add_argument("--size", default=DEFAULT_SIZE, help="default: 1920x1080", type=_size, metavar="WxH[xD]")
    plan.add_argument("--local-memory", type=int, metavar="BYTES", help="choose the tile for this budget")
    plan.add_argument("--device", choices=("c", "cpu", "gpu"), default="c", help="C (default), or an OpenCL device")
    plan.add_argument("--svg", type=Path, metavar="FILE", help="also draw one kernel's plan")
    return parser


def _size(text: str) -> tuple[int, ...]:
    if not re.fullmatch(r"[1-9][0-9]*(x[1-9][0-9]*){0,2}", text):
        raise argparse.ArgumentTypeError(f"found {text!r}; expected a size such as 1920x1080")
    return tuple(map(int, text.split("x")))


def _count(text: str) -> int:
    if not re.fullmatch(r"[1-9][0-9]*", text):
        raise argparse.ArgumentTypeError(f"found {text!r}; expected a whole number, at least 1")
    return int(text)


def _warn(specs: "Sequence[Spec]") -> None:
    sys.stderr.writelines(f"{warning}\n" for spec in specs for warning in spec.warnings)


def _selected(options: argparse.Namespace, tuned: bool = True, may_be_empty: bool = False) -> "list[Selected]":
    from ttlgen.measure.selection import select

    specs, kernels = select(options.specs, options.target, options.kernel, tuned)
    _warn(specs)
    if not (kernels or may_be_empty):
        raise Error("ttlgen", f"there is no kernel to run{f' on {options.target}' if options.target else ''}")
    return kernels


def _generate(options: argparse.Namespace) -> int:
    from ttlgen.spec.model import load_all

    if options.depfile_target and not options.depfile:
        raise Error("ttlgen", "--depfile-target needs --depfile")
    with every_error() as guard, progress("Planning"):
        specs = load_all(options.specs, guard)
        if not options.list_inputs:
            from ttlgen.emit.plan import plan

            outputs = plan(specs, guard)
    _warn(specs)
    inputs = list(dict.fromkeys([*options.specs, *(file for spec in specs for file in spec.files)]))
    if options.list_inputs:
        return _print_paths(inputs)
    # Every spec with kernels writes the same support headers, so no rule of a build may claim those as its own.
    paths, support = (
        list(dict.fromkeys(options.output / output.path for output in outputs if output.is_support == is_support))
        for is_support in (False, True)
    )
    if options.list or options.list_support:
        return _print_paths(paths if options.list else support)
    if options.list_libraries:
        sys.stdout.writelines(f"{name}\n" for name in sorted({name for each in outputs for name in each.libraries}))
        return 0

    from ttlgen.emit.depfile import check_destination, depfile
    from ttlgen.emit.parse import parse
    from ttlgen.emit.render import Renderer
    from ttlgen.emit.write import Update, differing, exclusively

    renderer, spec_paths = Renderer(), [spec.path for spec in specs]
    with progress(f"Generating {len(outputs)} files"):
        texts = renderer.render(outputs)
        changed = differing(options.output, texts)
        origins = {output.origin for output in outputs if output.path in changed}
        # The others were parsed when they were written.
        parse([output for output in outputs if output.origin in origins or output.is_support], texts)
    if options.check:
        update = Update(options.output, texts, options.specs, spec_paths)
        if not (differences := "".join(update.differences())):
            return SUCCESS
        command = shlex.join(map(str, ["ttlgen", "generate", *options.specs, "-o", options.output]))
        advice = f"To update the output, run: {command}\n" if update.changed or update.stale else ""
        sys.stderr.write(differences + advice)
        return FAILED
    extras = {}
    if options.depfile:
        # A folder changes when a file is added to it, and the package's first file holds the version.
        inputs += [folder for spec in specs for folder in spec.style.folders()]
        inputs += [*renderer.templates_read(), Path(ttlgen.__file__)]
        check_destination(options.depfile, [*inputs, *paths, *support])
        extras[options.depfile] = depfile([options.depfile_target] if options.depfile_target else paths, inputs)
    with exclusively(options.output):
        update = Update(options.output, texts, options.specs, spec_paths)
        update.apply(extras)
    sys.stderr.writelines(update.warnings())
    return SUCCESS


def _print_paths(paths: Sequence[Path]) -> int:
    sys.stdout.writelines(f"{path.as_posix()}\n" for path in paths)
    return SUCCESS


def _init(options: argparse.Namespace) -> int:
    options.spec.parent.mkdir(parents=True, exist_ok=True)
    with options.spec.open("xb") as file:
        file.write((shipped.TEMPLATES / "first_spec.yaml").read_bytes())
    print(f"Wrote {options.spec}. Next, run: ttlgen generate {shlex.quote(str(options.spec))} -o generated")
    return SUCCESS


def _schema(_: argparse.Namespace) -> int:
    import json

    from ttlgen.spec.json_schema import json_schema

    print(json.dumps(json_schema(), indent=2))
    return SUCCESS


def _devices(_: argparse.Namespace) -> int:
    from ttlgen.measure.survey import survey

    for line in survey():
        print(line, flush=True)
    return SUCCESS


def _install_opencl(options: argparse.Namespace) -> int:
    import platformdirs

    from ttlgen.runtime.pocl import install_unless_needless

    print("OpenCL works on", install_unless_needless(options.folder or platformdirs.user_data_path("ttlgen") / "pocl"))
    return SUCCESS


def _plan(options: argparse.Namespace) -> int:
    from ttlgen.emit.files import check_is_ours, write_whole
    from ttlgen.measure import picture, plan
    from ttlgen.measure.plan_records import Plan
    from ttlgen.spec.model import check_kernel_names, load_all

    with every_error() as guard:
        specs = load_all(options.specs, guard)
        plans = plan.plans(specs, options.kernel, options.size, options.local_memory, options.device, guard)
    _warn(specs)
    check_kernel_names(specs, options.kernel or ())
    if not plans:
        raise Error("ttlgen", f"no kernel has a plan; {plan.WHICH_HAVE_PLANS}")
    if options.svg:
        if len(plans) > 1 or options.svg.suffix.lower() != ".svg":
            raise Error("ttlgen", "--svg takes a name that ends in .svg, and one kernel; choose that with --kernel")
        if not isinstance(drawn := plans[0][-1], Plan):
            raise Error("ttlgen", f"no step of '{drawn.name}' goes over a whole picture, so --svg has nothing to draw")
        check_is_ours(options.svg, rb"<!-- Generated by ttlgen")
        write_whole(options.svg, picture.svg(drawn).encode())
    sys.stdout.write("\n".join(part.text() for each in plans for part in each))
    return SUCCESS


def _verify(options: argparse.Namespace) -> int:
    from ttlgen.measure.device import device_for
    from ttlgen.measure.verify import jobs_for, verify_all

    if options.schedule and options.target == "c":
        raise Error("ttlgen", "--schedule chooses among OpenCL's schedules, so it does not go with --target c")
    selection = _selected(options, may_be_empty=not options.kernel)
    jobs, statuses, shown = jobs_for(selection, options.schedule or ()), list[int](), set[str]()
    with progress("Verifying", len(jobs)) as bar:
        for name, cases, passed, failures, error in verify_all(jobs, options.jobs):
            if passed and not error:
                bar.print(f"{name}: {cases} cases pass on {' and '.join(passed)}")
            for message in (str(each) for each in (*failures, error) if each and str(each) not in shown):
                shown.add(message)  # every kernel would report a missing compiler
                bar.print(message, sys.stderr)
            statuses.append(BAD_INPUT if error else FAILED if failures else SUCCESS)
            bar.advance()
    devices = " and ".join(dict.fromkeys(device_for(each.target).name for each in selection))
    print(f"{statuses.count(SUCCESS)} of {len(jobs)} kernels pass{f', with {devices}' if devices else ''}.")
    return max(statuses, default=SUCCESS)


def _bench(options: argparse.Namespace) -> int:
    import json

    from ttlgen.measure.bench import HEADING, bench_all

    status, rows = SUCCESS, []
    for result in bench_all(_selected(options), options.size or [DEFAULT_SIZE]):
        if isinstance(result, Error):
            print(result, file=sys.stderr)
            status = FAILED
            continue
        rows.append(result._asdict())
        if not options.json:
            print(*[HEADING] * (len(rows) == 1), result, sep="\n", flush=True)
    if options.json:
        print(json.dumps(rows, indent=2))
    return status


def _tune(options: argparse.Namespace) -> int:
    from ttlgen.measure import remote, tune

    selection = _selected(options, tuned=False)
    if options.emit:
        remote.emit(selection, options.size, options.emit)
        return SUCCESS
    lines = (
        remote.store(selection, options.results)
        if options.results
        else tune.tune_all(selection, options.size, options.seconds)
    )
    for line in lines:
        print(line, flush=True)
    return SUCCESS
