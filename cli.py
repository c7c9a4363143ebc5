"""The command line. The engine's libraries are imported only by the commands that need them."""

import inspect
import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn
from typer import Argument, Option

from . import __version__
from .core.job import Context, Device, Event, GroundshiftError, Image, Job, Listener, Quality
from .core.process import tune_process

if TYPE_CHECKING:
    from .core.results.run import Run

app = typer.Typer(
    help="Change detection between dates of aerial or satellite imagery.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
messages = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)

RunFolder = Annotated[str, Argument(help="A run folder.")]
Output = Annotated[Path, Option("--output", "-o", help="Where to write.")]
MinArea = Annotated[float | None, Option(help="Smallest polygon in m². Default: the model's own.")]
PixelSize = Annotated[
    float | None, Option(help="Metres: of plain images' pixels, else of the grid.")
]
DeviceOption = Annotated[Device, Option(help="Where the network runs.")]


def text(help: str) -> Any:
    return Option(help=help, show_default=False)


@contextmanager
def reporting() -> Iterator[Listener]:
    """Shows events, and turns an error that the user can put right into one line and status 1."""
    from .core.errors import plain_errors

    columns = (
        TextColumn("{task.description}"),
        BarColumn(),
        TaskProgressColumn(),
        TextColumn("{task.fields[left]}"),
    )
    bar = Progress(*columns, console=messages, transient=True, disable=not messages.is_terminal)
    task = bar.add_task("", total=1, left="")
    logged = [0.0]

    def listen(event: Event) -> None:
        if event.kind != "progress":
            messages.print(f"Warning: {event.text}" if event.kind == "warning" else event.text)
            return
        seconds = round(event.seconds_left or 0)
        left = f"{seconds // 60}:{seconds % 60:02} left" if seconds else ""
        bar.update(task, description=event.text, completed=event.fraction, left=left)
        if bar.disable and seconds > 20 and abs(event.fraction - logged[0]) >= 0.05:
            logged[0] = event.fraction
            messages.print(f"{event.text}: {event.fraction:.0%}, {left}")

    try:
        with bar, plain_errors():
            yield listen
    except GroundshiftError as error:
        messages.print(f"Error: {error}")
        raise typer.Exit(1) from error


def with_options(
    *groups: Callable[..., Any],
) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Gives a command the options of each group, and passes it the groups' results first."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        shared = [inspect.signature(group).parameters for group in groups]
        own = list(inspect.signature(command).parameters.values())[len(groups) :]

        def run(**values: Any) -> None:
            parts = [
                g(**{n: values.pop(n) for n in names})
                for g, names in zip(groups, shared, strict=True)
            ]
            command(*parts, **values)

        every = own + [parameter for names in shared for parameter in names.values()]
        run.__signature__ = inspect.Signature([p.replace(kind=p.KEYWORD_ONLY) for p in every])  # type: ignore[attr-defined]
        run.__name__, run.__doc__ = command.__name__, command.__doc__
        return run

    return decorate


def split(values: str | None) -> list[str] | None:
    return [value.strip() for value in values.split(",")] if values else None


def sun(values: str | None) -> list[float] | None:
    try:
        return [float(value) for value in split(values) or []] or None
    except ValueError as error:
        raise typer.BadParameter("Give the sun as ELEVATION,AZIMUTH in degrees.") from error


def context_options(
    parcels: Annotated[str | None, text("Parcel polygons.")] = None,
    parcel_field: Annotated[str | None, text("The field that holds a parcel's id.")] = None,
    zone: Annotated[
        list[str] | None, text("Zone polygons, as FILE or NAME=FILE. Repeatable.")
    ] = None,
    roads: Annotated[str | None, text("Road lines.")] = None,
    max_road_distance: Annotated[
        float | None, text("Metres; farther changes get low priority.")
    ] = None,
    dem: Annotated[str | None, text("Heights in metres, for terrain shadow and slope.")] = None,
    max_slope: Annotated[float | None, text("Degrees; steeper changes get low priority.")] = None,
    known: Annotated[list[str] | None, text("An earlier run of known cases. Repeatable.")] = None,
) -> Context:
    zones = {}
    for given in zone or []:
        name, named, source = given.partition("=")
        if not named or "|" in name or Path(given).exists():
            name, source = given.partition("|layername=")[2] or Path(given).stem, given
        if name in zones:
            raise typer.BadParameter(f"Two zones are called {name}. Name them, as in NAME=FILE.")
        zones[name] = source
    return Context(
        parcels, parcel_field, zones, roads, max_road_distance, dem, max_slope, known or []
    )


def job_options(
    model: Annotated[
        str | None, text("A model's id or folder. Default: by pixel size and bands.")
    ] = None,
    aoi: Annotated[str | None, text("Polygons of the area to analyse.")] = None,
    threshold: Annotated[float, Option(help="Probability from which a pixel is change.")] = 0.5,
    min_area: MinArea = None,
    pixel_size: PixelSize = None,
    quality: Annotated[
        Quality, Option(help="fast screens first; thorough looks eight times.")
    ] = "standard",
    device: DeviceOption = "auto",
    scheduler: Annotated[str | None, text("A Dask scheduler's address, or local.")] = None,
    align: Annotated[bool, Option(help="Measure and remove the shift between the dates.")] = True,
    tie_points: Annotated[str | None, text("Georeferencer .points for the earliest image.")] = None,
    keep_verdicts: Annotated[
        str | None, text("A run whose reviewed polygons to start with.")
    ] = None,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Set an earlier run of this name aside.")
    ] = False,
) -> dict[str, Any]:
    return locals()


def pair_options(
    bands: Annotated[
        str | None, text("Both images' bands in file order, like blue,green,red,nir.")
    ] = None,
    before_bands: Annotated[str | None, text("The earlier image's, if they differ.")] = None,
    after_bands: Annotated[str | None, text("The later image's.")] = None,
    before_date: Annotated[
        str | None, text("Like 2023-06-30. Default: from metadata or the name.")
    ] = None,
    after_date: Annotated[str | None, text("Likewise.")] = None,
    before_crs: Annotated[str | None, text("Assigns a CRS, like EPSG:32650.")] = None,
    after_crs: Annotated[str | None, text("Likewise.")] = None,
    before_mask: Annotated[
        str | None, text("Polygons, or a raster not zero, where unseen.")
    ] = None,
    after_mask: Annotated[str | None, text("Likewise.")] = None,
    before_sun: Annotated[str | None, text("ELEVATION,AZIMUTH in degrees, for --dem.")] = None,
    after_sun: Annotated[str | None, text("Likewise.")] = None,
) -> Callable[[str, str], list[Image]]:
    return lambda before, after: [
        Image(
            before,
            split(before_bands or bands),
            crs=before_crs,
            date=before_date,
            mask=before_mask,
            sun=sun(before_sun),
        ),
        Image(
            after,
            split(after_bands or bands),
            crs=after_crs,
            date=after_date,
            mask=after_mask,
            sun=sun(after_sun),
        ),
    ]


def outcome(run: "Run") -> str:
    summary = run.summary
    unseen = f", {summary['masked_share']:.1%} not observed" if summary["masked_share"] else ""
    reverted = f", {summary['reverted']} reverted set apart" if summary.get("reverted") else ""
    return (
        f"{summary['count']} changes, {summary['area_m2']:,.0f} m²{reverted}{unseen}: {run.folder}"
    )


def start(job: Job) -> None:
    from .core.detect import run_job

    with reporting() as listener:
        run = run_job(job, listener)
    typer.echo(outcome(run))


@app.command()
@with_options(job_options, pair_options, context_options)
def detect(
    settings: dict[str, Any],
    pair: Callable[[str, str], list[Image]],
    context: Context,
    before: Annotated[str, Argument(help="The earlier raster, or a folder of its bands.")],
    after: Annotated[str, Argument(help="The later one.")],
    output: Output,
) -> None:
    """Find the changes between two dates, and write a run folder."""
    start(Job(pair(before, after), str(output), context=context, **settings))


@app.command()
@with_options(job_options, context_options)
def series(
    settings: dict[str, Any],
    context: Context,
    images: Annotated[list[str], Argument(help="Three or more, in any order.")],
    output: Output,
    dates: Annotated[str | None, text("One for each image, like 2019,2021-05-30,2023.")] = None,
    bands: Annotated[str | None, text("The images' bands in file order.")] = None,
    masks: Annotated[str | None, text("One for each image; leave a gap for none.")] = None,
) -> None:
    """Find and date the changes across three or more dates."""
    lists = [split(values) or [""] * len(images) for values in (dates, masks)]
    if len(images) < 3 or any(len(values) != len(images) for values in lists):
        raise typer.BadParameter(
            "Give three images or more, and as many --dates and --masks if any."
        )
    given = zip(images, *lists, strict=True)
    dated = [
        Image(image, split(bands), date=date or None, mask=mask or None)
        for image, date, mask in given
    ]
    start(Job(dated, str(output), context=context, **settings))


@app.command()
@with_options(job_options, pair_options, context_options)
def batch(
    settings: dict[str, Any],
    pair: Callable[[str, str], list[Image]],
    context: Context,
    pairs: Annotated[Path, Argument(help="A CSV with the columns before and after.")],
    output: Output,
) -> None:
    """Run every pair of a CSV into its own folder. A bad pair does not stop the rest."""
    from .core.batch import run_batch

    failed = 0
    with reporting() as listener:
        for name, result in run_batch(
            pairs, Job(pair("", ""), str(output), context=context, **settings), listener
        ):
            failed += isinstance(result, GroundshiftError)
            typer.echo(
                f"{name}: failed. {result}"
                if isinstance(result, GroundshiftError)
                else f"{name}: {outcome(result)}"
            )
    raise typer.Exit(bool(failed))


@app.command()
def polygons(
    run: RunFolder,
    threshold: Annotated[float | None, text("Default: the run's current one.")] = None,
    min_area: Annotated[float | None, text("m². Default: the run's current one.")] = None,
) -> None:
    """Redraw the polygons without running the network. Reviewed ones stay as they are."""
    from .core.results.polygons import redraw

    with reporting() as listener:
        redrawn = redraw(run, threshold, min_area, listener)
    typer.echo(outcome(redrawn))


@app.command()
@with_options(context_options)
def overlay(context: Context, run: RunFolder) -> None:
    """Give each change its parcels, zones, priority and known case."""
    from .core.results.polygons import apply_context

    with reporting():
        overlaid = apply_context(run, context)
    typer.echo(outcome(overlaid))


@app.command()
def export(
    run: RunFolder,
    output: Annotated[
        Path, Option("--output", "-o", help=".shp, .zip, .gpkg, .geojson, .kml or .csv")
    ],
    status: Annotated[str | None, text("Only these, like accepted or accepted,unsure.")] = None,
    crs: Annotated[str | None, text("Like EPSG:4326. Default: the run's.")] = None,
) -> None:
    """Write the polygons to a file for others."""
    from .core.results.export import export as write

    with reporting() as listener:
        count = write(run, output, status, crs, listener=listener)
    typer.echo(f"{count} changes: {output}")


@app.command()
def verify(run: RunFolder) -> None:
    """Tell whether a run's inputs and rasters still match their checksums."""
    from .core.results.checksums import verify as check

    with reporting():
        outcomes = check(run)
    for path, state in outcomes.items():
        typer.echo(f"{state:8} {path}")
    raise typer.Exit(set(outcomes.values()) != {"matches"})


@app.command()
def models() -> None:
    """List the bundled models."""
    from .models.registry import bundled_models

    for card in (model.card for model in bundled_models().values()):
        sizes = "{:g} to {:g} m".format(*card.pixel_range) if card.pixel_range else "any size"
        typer.echo(
            f"{card.id}: {card.detects}\n  Pixels: {sizes}; {', '.join(card.bands) or 'any bands'}"
        )
        for score in card.scores[:1]:
            typer.echo(f"  F1 {100 * score['f1']:.1f} on {score['data']}")
        for data in card.training_data:
            typer.echo(f"  Trained on {data['name']}: {data['terms']}")


@app.command()
def train(
    output: Output,
    source: Annotated[
        Path | None, Argument(help="An A/B/label folder, or a recipe (.toml).")
    ] = None,
    data: Annotated[Path, Option(help="The folder that a recipe's paths start from.")] = Path(),
    before: Annotated[str | None, text("Instead of a folder: the earlier raster,")] = None,
    after: Annotated[str | None, text("the later raster,")] = None,
    labels: Annotated[str | None, text("and polygons of every change between them")] = None,
    aoi: Annotated[str | None, text("inside this area.")] = None,
    architecture: Annotated[str | None, text("Default: siamese.")] = None,
    start: Annotated[str | None, text("A model to start from, by id or folder.")] = None,
    pixel_size: PixelSize = None,
    steps: Annotated[int, Option(help="Batches of eight crops.")] = 4000,
    terms: Annotated[str, Option(help="The data's terms of use, for the card.")] = "Not stated",
    device: DeviceOption = "auto",
) -> None:
    """Train a model. Run the same command again to resume."""
    from .core.training import own_data
    from .core.training import train as training
    from .core.training.recipe import Recipe

    choices = own_data.Choices(architecture, start, pixel_size, steps, terms, device)
    with reporting() as listener:
        if source and source.suffix == ".toml":
            training.train(Recipe.read(source), data, output, device, listener)
        elif source:
            own_data.train_on_folder(source, output, choices, listener)
        elif before and after and labels:
            job = Job([Image(before), Image(after)], str(output), aoi=aoi, pixel_size=pixel_size)
            own_data.train_on_layers(job, labels, choices, listener)
        else:
            raise GroundshiftError("Give a folder, a recipe, or --before, --after and --labels.")
    typer.echo(f"Model: {output}")


@app.command()
@with_options(job_options)
def evaluate(
    settings: dict[str, Any],
    folder: Annotated[Path, Argument(help="An A/B/label folder.")],
    output: Annotated[
        Path | None, Option("--output", "-o", help="For scores.json and worst.png.")
    ] = None,
    swap: Annotated[bool, Option("--swap", help="Give the dates in the wrong order.")] = False,
) -> None:
    """Score a model on labelled pairs."""
    from .core.training.evaluate import evaluate as score

    with reporting() as listener:
        scores = score(folder, Job([], "", **settings), output, swap, listener)
    typer.echo(json.dumps(scores, indent=1))


@app.command()
def refine(
    runs: Annotated[list[str], Argument(help="Reviewed runs of one model.")],
    output: Output,
    device: DeviceOption = "auto",
) -> None:
    """Make a new model from the verdicts of reviewed runs."""
    from .core.training.refine import refine as refine_model

    with reporting() as listener:
        result = refine_model(runs, str(output), device=device, listener=listener)
    typer.echo(f"{result['verdict']}\nModel: {output}")


@app.command("import")
def import_model(
    checkpoint: Annotated[
        Path, Argument(help="A checkpoint as BIT's or ChangeFormer's authors save it.")
    ],
    architecture: Annotated[str, Option(help="bit or changeformer.")],
    output: Output,
    pixel_size: Annotated[
        float, Option(help="Metres, of the imagery that it was trained on.")
    ] = 0.5,
) -> None:
    """Make a model folder from a published checkpoint."""
    from .core.training.train import check_new, save_model
    from .models.foreign import import_checkpoint

    with reporting():
        check_new(output)
        save_model(*import_checkpoint(checkpoint, architecture, output.name, pixel_size), output)
    typer.echo(f"Model: {output}")


@app.command()
def sample(output: Output) -> None:
    """Write a synthetic pair to try things on."""
    from .core.sample import write_sample

    with reporting():
        paths = write_sample(output)
    typer.echo("\n".join(map(str, paths)))


@app.command()
def doctor(
    test: Annotated[bool, Option("--test", help="Also run a small detection.")] = False,
) -> None:
    """Print what a bug report needs."""
    from .core.doctor import report, self_test

    typer.echo(report())
    if test:
        with reporting() as listener:
            device = self_test(listener)
        typer.echo(f"Self-test passed on {device}.")


def show_version(asked: bool) -> None:
    if asked:
        typer.echo(__version__)
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[
        bool, Option("--version", callback=show_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    tune_process()
    sys.exit(app())
