"""A contact sheet of a query and its partners, with their masks and reasons."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont, ImageOps
from PIL.PngImagePlugin import PngInfo

from cocut.coseg.label_map import CompressedLabelMap
from cocut.features.io.photo import Photo
from cocut.models.atomic_write import write_atomically
from cocut.models.errors import CocutError
from cocut.output.overlay import draw_overlay
from cocut.output.signature import build_signature, check_replaceable
from cocut.ranker.explanation import explain_partner, has_good_partner
from cocut.ranker.options import Options
from cocut.ranker.pipeline.run import segment_photos
from cocut.ranker.results import Partner, Ranking

TILE_SIZE = (340, 255)
CAPTION_HEIGHT, GAP_PIXELS, MAX_COLUMNS = 102, 10, 3
FILE_TYPE = "contact sheet"


def check_sheet_path(path: Path) -> None:
    if path.suffix.lower() != ".png":
        raise CocutError(f"{path}: a contact sheet's name must end in .png")
    check_replaceable(path, FILE_TYPE)


def save_sheet(ranking: Ranking, path: Path, options: Options) -> None:
    """The masks are those of a run on the sheet's photos, with the method of `options`."""
    check_sheet_path(path)
    photos = list(dict.fromkeys([ranking.query, *(partner.photo for partner in ranking.partners)]))
    run = segment_photos(photos, None, {}, replace(options, k=None, frame_step=1))
    labels = {segmentation.photo: segmentation.packed for segmentation in run.photos}
    warnings = [] if has_good_partner(ranking.partners) else ["no photo is a good partner"]
    captions = [(ranking.query, ["query", *warnings])] + [
        (partner.photo, _format_caption(rank, partner))
        for rank, partner in enumerate(ranking.partners, 1)
    ]
    tiles = [_draw_tile(photo, labels.get(photo), lines) for photo, lines in captions]
    width, height = tiles[0].width + GAP_PIXELS, tiles[0].height + GAP_PIXELS
    column_count, row_count = min(len(tiles), MAX_COLUMNS), -(-len(tiles) // MAX_COLUMNS)
    sheet = Image.new(
        "RGB", (GAP_PIXELS + column_count * width, GAP_PIXELS + row_count * height), "white"
    )
    for index, tile in enumerate(tiles):
        row, column = divmod(index, MAX_COLUMNS)
        sheet.paste(tile, (GAP_PIXELS + column * width, GAP_PIXELS + row * height))
    metadata = PngInfo()
    for key, value in build_signature(FILE_TYPE).items():
        metadata.add_text(key, value)
    try:
        with write_atomically(path) as temporary_path:
            sheet.save(temporary_path, pnginfo=metadata)
    except OSError as error:
        raise CocutError(f"{path}: cannot write it ({error.strerror})") from error


def _format_caption(rank: int, partner: Partner) -> list[str]:
    explanation = explain_partner(partner)
    gain = explanation.format_gain() and f", expected gain {explanation.format_gain()} IoU"
    return [f"{rank}. score {partner.score:.2f}{gain}", *explanation.reasons]


def _draw_tile(
    photo: Photo, labels: CompressedLabelMap | None, lines: Sequence[str]
) -> Image.Image:
    """Draw `photo` with `labels`, above its name and the `lines` of its caption."""
    from matplotlib import get_data_path  # for a font with more scripts than Pillow's default

    font = ImageFont.truetype(Path(get_data_path(), "fonts", "ttf", "DejaVuSans.ttf"), 14)
    tile = Image.new("RGB", (TILE_SIZE[0], TILE_SIZE[1] + CAPTION_HEIGHT), "#eeeeee")
    image = photo.read_preview(2 * TILE_SIZE[0] ** 2)
    if labels is not None:
        image = draw_overlay(image, labels.decompress())
    tile.paste(ImageOps.pad(Image.fromarray(image), TILE_SIZE, color="#1c1c1c"))
    name = " ".join(photo.name.split())
    while font.getlength(name) > TILE_SIZE[0] - 12:
        name = f"…{name[2:]}"
    ImageDraw.Draw(tile).text((6, TILE_SIZE[1] + 6), "\n".join([name, *lines]), "black", font)
    return tile
