"""`hebbfuse slam`."""

import argparse
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from hebbfuse.commands.startup import loading
from hebbfuse.core.errors import HebbfuseError
from hebbfuse.io.console import note, say
from hebbfuse.io.files import check_output, check_table_output, is_named_as_log

LOGGED_FRAMES = 1000  # between lines of progress, where there is no terminal for a bar


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("video", nargs="?", type=Path, metavar="VIDEO_OR_FOLDER", help="a video, or a folder of numbered pictures")
    add("-o", "--output", type=Path, required=True, metavar="PATH.csv", help="the path: t_s,x_m,y_m,yaw_rad")
    add("--fov", type=float, metavar="DEG", help="the camera's horizontal field of view")
    add("--odometry", type=Path, metavar="FILE", help="wheel odometry: t_s,vx_m_s,vy_m_s,yaw_rate_rad_s")
    add("--matches", type=Path, metavar="FILE", help="place matches made elsewhere: t_now_s,t_earlier_s,similarity")
    add("--heading", type=Path, metavar="FILE", help="the attitude that `hebbfuse replay` writes")
    add(
        "--filter",
        choices=("cuf", "posecells", "none"),
        default="cuf",
        help="what picks the loop closures (default: cuf, the Causal Update Filter)",
    )
    add("--place-size", type=float, metavar="M", help="travel between filter steps (default: found from the run)")
    timing = parser.add_mutually_exclusive_group().add_argument
    timing("--fps", type=float, help="frames a second (default: a video's own times, or 10 for a folder)")
    timing("--times", type=Path, metavar="FILE", help="each frame's time, in a column t_s")
    add("--start", type=float, default=0.0, metavar="S", help="add this to the frames' times")
    picture = parser.add_mutually_exclusive_group().add_argument
    picture("--picture", type=Path, metavar="FILE", help="the map as .png, .svg or .pdf (default: PATH.png)")
    picture("--no-picture", action="store_true", help="draw no map")
    add("--closures", type=Path, metavar="FILE", help="also write the loop closures: t_now_s,t_earlier_s,accepted")
    add("--g2o", type=Path, metavar="FILE", help="also write the pose graph")
    add("--tum", type=Path, metavar="FILE", help="also write the path in TUM's format, for evo")


def run(args: argparse.Namespace) -> None:
    _check_arguments(args)
    with loading():
        from hebbfuse import slam
        from hebbfuse.slam.picture import check_picture
        from hebbfuse.slam.poses import travelled
        from hebbfuse.slam.visual_odometry import CAMERA_HEIGHT_M

    video = None
    if args.video:
        times_s = args.times and slam.read_times(args.times, note)
        video = slam.open_video(args.video, fps=args.fps, times_s=times_s, start_s=args.start, report=note)
    picture = args.picture
    if not (picture or args.no_picture) and (args.output.is_file() or not args.output.exists()):
        picture = args.output.with_suffix(".svg" if _among_frames(args, args.output) else ".png")
    if picture:
        check_picture(picture)
    wanted = {slam.write_path: args.output, slam.write_g2o: args.g2o, slam.write_tum: args.tum}
    wanted |= {slam.write_closures: args.closures, slam.write_picture: picture}
    outputs = {write: path for write, path in wanted.items() if path}
    _check_outputs(args, list(outputs.values()))
    _check_nothing_is_lost(args, picture)

    odometry = args.odometry and slam.read_odometry(args.odometry, note)
    matches = args.matches and slam.read_matches(args.matches, note)
    heading = args.heading and slam.read_heading(args.heading, note)
    doubts: list[str] = []
    settings = {"heading": heading, "filter": args.filter, "place_m": args.place_size, "report": doubts.append}
    with _first_interrupt() as stop:
        if video:
            with _progress(video.count) as progress:
                result = slam.map_video(
                    video, args.fov, odometry=odometry, matches=matches, progress=progress, stop=stop, **settings
                )
        else:
            note(f"mapping {len(odometry.t_s)} rows of odometry and {len(matches.now_s)} matches")
            result = slam.build_map(odometry, matches, **settings)
        for write, path in outputs.items():
            write(result, path)

    span = f"{result.t_s[-1] - result.t_s[0]:.1f} s and {travelled(result.poses)[-1]:.0f} m"
    say(f"{len(result.t_s)} poses over {span}, in places of {result.place_m:.1f} m")
    say(f"{len(result.closures_s)} of {len(result.matches.now_s)} place matches closed a loop")
    if len(result.rejected_s):
        say(f"{len(result.rejected_s)} more were rejected, because the odometry and the other closures rule them out")
    if not result.odometry.metric:
        say(f"The scale is unknown: metres assume a camera {CAMERA_HEIGHT_M} m above the ground. --odometry gives it.")
    if video and not video.timed:
        say("The times are unknown: t_s assumes 10 pictures a second. --fps or --times gives them.")
    say(f"wrote {', '.join(map(str, outputs.values()))}")
    for doubt in doubts:
        note(f"warning: {doubt}")
    if stop.is_set():
        note(f"interrupted; the map runs up to {result.t_s[-1]:.1f} s")
        raise KeyboardInterrupt


def _check_arguments(args: argparse.Namespace) -> None:
    if args.video and args.fov is None:
        raise HebbfuseError("give the camera's horizontal field of view in degrees, such as --fov 80")
    if not args.video and not (args.odometry and args.matches):
        raise HebbfuseError("give a video or a folder of pictures with --fov, or both --odometry and --matches")
    if not args.video and (args.fov or args.fps or args.times or args.start):
        raise HebbfuseError("--fov, --fps, --times and --start describe a video; give one, or leave them out")


def _check_outputs(args: argparse.Namespace, outputs: list[Path]) -> None:
    from hebbfuse.slam.video import PICTURES

    if len({path.resolve() for path in outputs}) < len(outputs):
        raise HebbfuseError("two outputs have the same name; give each its own")
    for table in filter(None, (args.output, args.closures)):
        check_table_output(table)
    for path in outputs:
        check_output(path, filter(None, (args.video, args.odometry, args.matches, args.heading, args.times)))
        if path.suffix.lower() in PICTURES and _among_frames(args, path):
            raise HebbfuseError(f"{path} would lie among the frames; write it to another folder")


def _check_nothing_is_lost(args: argparse.Namespace, picture: Path | None) -> None:
    """The further outputs replace only their own kind, and a picture that nobody named only an earlier map."""
    from hebbfuse.model.file import is_model
    from hebbfuse.slam.export import is_export
    from hebbfuse.slam.picture import is_map

    for kind in ("closures", "tum", "g2o"):
        path = getattr(args, kind)
        if _holds_data(path) and not (is_export(path, kind) or (path.suffix == f".{kind}" and not is_model(path))):
            raise HebbfuseError(f"{path} was not written by --{kind} and would be lost; choose another name")
    if picture and _holds_data(picture):
        is_theirs = is_model(picture) or is_named_as_log(picture.resolve()) if args.picture else not is_map(picture)
        if is_theirs:
            raise HebbfuseError(
                f"{picture} is not a map and would be lost; name another file with --picture, or add --no-picture"
            )


def _holds_data(path: Path | None) -> bool:
    return path is not None and path.is_file() and path.stat().st_size > 0


def _among_frames(args: argparse.Namespace, path: Path) -> bool:
    """A picture written there could replace a frame, or be taken for one in the next run."""
    return bool(args.video) and path.resolve().parent == args.video.resolve()


@contextmanager
def _first_interrupt() -> Iterator[threading.Event]:
    """Turn one Ctrl-C into an event. A second one ends the program as usual."""
    stop = threading.Event()

    def interrupt(*_: object) -> None:
        if stop.is_set():
            raise KeyboardInterrupt
        stop.set()

    usual = signal.signal(signal.SIGINT, interrupt)
    try:
        yield stop
    finally:
        signal.signal(signal.SIGINT, usual)


@contextmanager
def _progress(total: int) -> Iterator[Callable[[], None]]:
    """Yield what to call after each frame."""
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import MofNCompleteColumn, Progress

        columns = (*Progress.get_default_columns(), MofNCompleteColumn())
        with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
            task = bar.add_task("tracking", total=total or None)
            yield lambda: bar.advance(task)
        return
    done = 0

    def count() -> None:
        nonlocal done
        done += 1
        if done == 1 or done % LOGGED_FRAMES == 0:
            note(f"tracking frame {done}" + (f" of {total}" if total else ""))

    yield count
