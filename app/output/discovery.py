"""Saving discovered objects: labelme seeds for each, and one sheet of example cut-outs."""

from collections.abc import Sequence
from io import BytesIO
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont, ImageOps

from cocut.coseg.deep.region_strokes import Strokes
from cocut.coseg.seeds import DEFAULT_OBJECT_NAME
from cocut.features.io.discovery import OBJECTS_DIRECTORY, OBJECTS_SHEET_FILENAME
from cocut.formats.encode import encode_json
from cocut.formats.labelme import LabelmeShape, build_shapes_document
from cocut.formats.shapes import BACKGROUND_NAME
from cocut.inputs.run_inputs import RunInputs
from cocut.output.directory import OutputDirectory
from cocut.output.file_names import assign_stems
from cocut.output.messages import format_count
from cocut.ranker.discovery import EXAMPLE_COUNT, DiscoveredObject

TILE_SIDE, GAP_PIXELS, HEADING_HEIGHT = 140, 10, 34
SHEET_COLOUR = "#d8dce2"  # white and black objects both show on it


def get_seed_directory(output_directory: Path, number: int) -> Path:
    return output_directory / OBJECTS_DIRECTORY / str(number)


def check_discovery_output(inputs: RunInputs, output_directory: Path) -> None:
    """Raise if a seed file there is the user's: it would be read with another object's seeds."""
    paths = (output_directory / OBJECTS_DIRECTORY).rglob("*.json")
    names = [path.relative_to(output_directory).as_posix() for path in paths]
    OutputDirectory(output_directory, inputs.files).check([OBJECTS_SHEET_FILENAME, *names])


def save_objects(
    objects: Sequence[DiscoveredObject], inputs: RunInputs, output_directory: Path
) -> None:
    """Replace the objects in `output_directory`, in one transaction."""
    check_discovery_output(inputs, output_directory)
    directory, stems = OutputDirectory(output_directory, inputs.files), assign_stems(inputs.photos)
    with directory.update_files() as transaction:
        for number, discovered in enumerate(objects, 1):
            for photo, strokes in discovered.strokes.items():
                name = f"{OBJECTS_DIRECTORY}/{number}/{stems[photo]}.json"
                parent = (output_directory / name).parent
                document = build_shapes_document(photo, build_stroke_shapes(strokes), False, parent)
                transaction.write(name, encode_json(document))
        sheet = BytesIO()
        draw_sheet(objects).save(sheet, "PNG")
        transaction.write(OBJECTS_SHEET_FILENAME, sheet.getvalue())
        directory.remove_files(transaction, directory.manifest.discovery_files)


def build_stroke_shapes(strokes: Strokes, name: str = DEFAULT_OBJECT_NAME) -> list[LabelmeShape]:
    return [
        LabelmeShape(label, [(x, y) for x, y in segment], "line", radius=strokes.radius)
        for label, segments in (
            (BACKGROUND_NAME, strokes.background),
            (name, strokes.foreground),
        )
        for segment in segments.tolist()
    ]


def draw_sheet(objects: Sequence[DiscoveredObject]) -> Image.Image:
    """Return a row of cut-outs for each of `objects`, under its number and photo count."""
    step, row_height = TILE_SIDE + GAP_PIXELS, HEADING_HEIGHT + TILE_SIDE + GAP_PIXELS
    size = GAP_PIXELS + EXAMPLE_COUNT * step, max(len(objects) * row_height, HEADING_HEIGHT)
    sheet = Image.new("RGB", size, SHEET_COLOUR)
    headings = [
        f"Object {number}: {format_count(len(discovered.photos), 'photo')}"
        for number, discovered in enumerate(objects, 1)
    ]
    for row, heading in enumerate(headings or ["The photos share no object."]):
        position = GAP_PIXELS, row * row_height + 6
        ImageDraw.Draw(sheet).text(position, heading, "black", ImageFont.load_default(18))
    for row, discovered in enumerate(objects):
        for column, cutout in enumerate(map(Image.fromarray, discovered.cutouts.values())):
            tile = ImageOps.pad(cutout.crop(cutout.getbbox()), (TILE_SIDE, TILE_SIDE))
            sheet.paste(tile, (GAP_PIXELS + column * step, row * row_height + HEADING_HEIGHT), tile)
    return sheet
