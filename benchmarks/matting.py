"""Alpha error and CPU time of cut-outs, on composites whose alpha is known.

python benchmarks/matting.py [--width 4000] [--baseline OTHER_CUTOUT.py] [--crops CROPS.png]
"""

import argparse
import itertools
import runpy
import time
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from skimage import data
from sklearn.datasets import load_sample_image

from cocut.coseg.upsample import upsample_mask
from cocut.output.cutout import create_cutout

EDGE_TYPES = ("fur", "whiskers", "soft", "hard")
WORKING_SIZE = (512, 384)  # at which the predicted mask is known exactly
CROP_SIDE = 300


def load_scenes() -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Return the foreground and background textures of each scene."""
    cat, flower = data.chelsea(), load_sample_image("flower.jpg")
    grass = (data.grass()[..., None] * [0.55, 0.8, 0.35]).astype(np.uint8)
    backdrop = np.linspace([235, 235, 240], [190, 195, 205], 64).astype(np.uint8)[:, None]
    return {
        "cat/backdrop": (cat, backdrop),
        "cat/grass": (cat, grass),
        "cat/lake": (cat, load_sample_image("china.jpg")),
        "petals/rocket": (flower[130:300, 220:400], data.rocket()),
        "rocket/coffee": (data.rocket(), data.coffee()),
    }


def draw_alpha(edge_type: str, width: int, rng: np.random.Generator) -> np.ndarray:
    """Return (3/4 width, width) float32 alpha of a blob with the edge `edge_type`."""
    scale = 2 * width  # drawn at twice the size, for antialiasing
    canvas = np.zeros((scale * 3 // 4, scale), np.uint8)

    def locate_points(angles: np.ndarray, offsets: np.ndarray | float) -> np.ndarray:
        radii = 0.25 + 0.03 * np.sin(3 * angles) + 0.012 * np.sin(7 * angles) + offsets
        points = [0.5 + 1.2 * radii * np.cos(angles), 0.375 + radii * np.sin(angles)]
        return (np.stack(points, axis=-1) * scale).astype(np.int32)

    cv2.fillPoly(canvas, [locate_points(np.linspace(0, 2 * np.pi, 2000), 0)], 255)
    strand_count, max_length = {"fur": (3500, 0.014), "whiskers": (120, 0.03)}.get(
        edge_type, (0, 0)
    )
    steps = np.linspace(-0.2, 1, 8)
    for angle in rng.uniform(0, 2 * np.pi, strand_count):
        length = max_length * rng.uniform(0.2, 1)
        bend = length * (2 * np.sin(40 * angle) + rng.normal())
        points = locate_points(angle + bend * steps**2, length * steps)
        cv2.polylines(canvas, [points], False, 255, max(round(scale / 2500), 1))
    alpha = cv2.resize(canvas, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA) / np.float32(255)
    return cv2.GaussianBlur(alpha, (0, 0), width / 600 if edge_type == "soft" else 0.7)


def compose_image(
    textures: tuple[np.ndarray, np.ndarray], alpha: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Blend the two `textures` by `alpha`, and add sensor noise and JPEG artefacts."""
    foreground, background = (cv2.resize(texture, alpha.shape[::-1]) for texture in textures)
    image = cv2.blendLinear(foreground, background, alpha, 1 - alpha)
    image = (image + 2 * rng.standard_normal(image.shape, np.float32)).clip(0, 255)
    jpeg = cv2.imencode(".jpg", image.astype(np.uint8), [cv2.IMWRITE_JPEG_QUALITY, 95])[1]
    return cv2.imdecode(jpeg, cv2.IMREAD_COLOR)


def simulate_mask(image: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """Return the mask of a cut that is right at the working size."""
    small_image, small_alpha = (
        cv2.resize(array, WORKING_SIZE, interpolation=cv2.INTER_AREA) for array in (image, alpha)
    )
    return upsample_mask(small_alpha > 0.5, small_image, image)


def render_crops(rgba: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """Return a crop of the boundary on white, beside the same on black."""
    column = alpha.shape[1] // 2
    top = max(int(np.argmax(alpha[:, column] > 0.5)) - CROP_SIDE // 2, 0)
    crop = rgba[top : top + CROP_SIDE, column : column + CROP_SIDE]
    opacity = crop[..., 3:] / 255
    return np.hstack([opacity * crop[..., :3] + (1 - opacity) * level for level in (255, 0)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--width", type=int, default=4000)
    parser.add_argument("--baseline", help="a Python file with another create_cutout")
    parser.add_argument("--crops", type=Path, help="save crops of the fur and the whiskers")
    arguments = parser.parse_args()
    methods: dict[str, Callable[..., np.ndarray]] = {
        "mask": lambda image, _, mask: np.dstack([image, mask * np.uint8(255)]),
        "cocut": create_cutout,
    }
    if arguments.baseline:
        methods["baseline"] = runpy.run_path(arguments.baseline)["create_cutout"]
    print("Sum of absolute alpha errors, in thousands of pixels")
    print(f"{'':24}" + "".join(f"{name:>10}" for name in methods))
    rng, errors, crops = np.random.default_rng(0), [], []
    max_seconds = dict.fromkeys(methods, 0.0)
    alphas = {edge_type: draw_alpha(edge_type, arguments.width, rng) for edge_type in EDGE_TYPES}
    for edge_type, (scene, textures) in itertools.product(EDGE_TYPES, load_scenes().items()):
        alpha = alphas[edge_type]
        image = compose_image(textures, alpha, rng)
        mask, row_errors, row_crops = simulate_mask(image, alpha), [], []
        for name, method in methods.items():
            start = time.process_time()
            rgba = method(image, None, mask)
            max_seconds[name] = max(max_seconds[name], time.process_time() - start)
            row_errors.append(np.abs(rgba[..., 3] / np.float32(255) - alpha).sum() / 1000)
            row_crops.append(render_crops(rgba, alpha))
        print(f"{edge_type:9}{scene:15}" + "".join(f"{error:10.1f}" for error in row_errors))
        errors.append(row_errors)
        if edge_type in ("fur", "whiskers"):
            crops.append(np.hstack(row_crops[1:]))
    print(f"{'mean':24}" + "".join(f"{error:10.1f}" for error in np.mean(errors, axis=0)))
    print(f"{'max CPU seconds':24}" + "".join(f"{value:10.2f}" for value in max_seconds.values()))
    if arguments.crops:
        Image.fromarray(np.vstack(crops).astype(np.uint8)).save(arguments.crops)


if __name__ == "__main__":
    main()
