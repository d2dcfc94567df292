"""Demo photos, composed from the sample images of scikit-image and scikit-learn."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageOps
from scipy import ndimage
from skimage import data
from sklearn.datasets import load_sample_image

from cocut.formats.encode import encode_jpeg
from cocut.output.directory import OutputDirectory

CREDITS = (
    "Flower and lake: Flickr users vultilion and danielbuechele, CC BY 2.0. Cup: Rachel Michetti; "
    "cat: Stefan van der Walt; both CC0, as are the grass, gravel and wall."
)
COMPOSITE_SIZE = (480, 360)
# The object's fraction of the image height, its rotation in degrees, and its relative centre.
POSES = ((0.62, 10, (0.36, 0.52)), (0.5, -14, (0.64, 0.58)), (0.7, 0, (0.55, 0.48)))


def write_photos(directory: Path) -> list[Path]:
    with OutputDirectory(directory).update_files() as transaction:
        images = {f"{name}.jpg": image for name, image in _compose_images()}
        for name, image in images.items():
            transaction.write(name, encode_jpeg(np.asarray(image), quality=92))
    return [directory / name for name in sorted(images)]


def _compose_images() -> Iterator[tuple[str, Image.Image]]:
    grass = ImageOps.colorize(Image.fromarray(data.grass()), "#10280c", "#a8cc70")
    gravel = ImageOps.colorize(Image.fromarray(data.gravel()), "#28241c", "#e0d8c8")
    wall = ImageOps.colorize(Image.fromarray(data.brick()), "#182848", "#d0e0f8")
    lake = Image.fromarray(load_sample_image("china.jpg")[120:300, 350:540])
    flower, cup = load_sample_image("flower.jpg"), data.coffee()
    for name, image, mask, scenes in (
        ("flower", flower, _compute_flower_mask(flower), (wall, gravel, lake)),
        ("cup", cup, _draw_cup_mask(), (grass, lake, wall.rotate(90))),
    ):
        yield f"{name}_1", Image.fromarray(image)
        cutout = Image.fromarray(image)
        cutout.putalpha(mask.filter(ImageFilter.GaussianBlur(1)))
        for number, (scene, pose) in enumerate(zip(scenes, POSES, strict=True), 2):
            yield f"{name}_{number}", _paste_object(cutout, scene, *pose)
    yield "cat", Image.fromarray(data.chelsea())


def _compute_flower_mask(image: np.ndarray) -> Image.Image:
    components, _ = ndimage.label(image[..., 0] > 90)  # the leaves hold hardly any red
    flower = ndimage.binary_fill_holes(components == components[200, 310])
    return Image.fromarray(flower).convert("L")


def _draw_cup_mask() -> Image.Image:
    mask = Image.new("L", (600, 400))
    for ellipse in ((78, 66, 479, 387), (172, 18, 410, 208)):  # the saucer and the rim
        ImageDraw.Draw(mask).ellipse(ellipse, fill=255)
    return mask


def _paste_object(
    cutout: Image.Image,
    scene: Image.Image,
    height_fraction: float,
    angle_degrees: int,
    centre: tuple[float, float],
) -> Image.Image:
    cutout = cutout.rotate(angle_degrees, Image.Resampling.BICUBIC, expand=True)
    cutout = cutout.crop(cutout.getbbox())
    cutout = ImageOps.scale(cutout, height_fraction * COMPOSITE_SIZE[1] / cutout.height)
    composite = ImageOps.fit(scene, COMPOSITE_SIZE)
    left, top = np.multiply(centre, COMPOSITE_SIZE) - np.divide(cutout.size, 2)
    composite.paste(cutout, (int(left), int(top)), cutout)
    return composite
