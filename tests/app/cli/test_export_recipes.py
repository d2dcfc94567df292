"""The manual's export recipes, on small synthetic photos and with the cheapest method."""

from pathlib import Path

import numpy as np
import yaml
from helpers import read_recipe_commands, run_cli
from PIL import Image
from scipy.ndimage import gaussian_filter


def write_disc_photos(write_image, directory, seeds):
    """Write photos of a red disc on varied green backgrounds."""
    for seed in seeds:
        generator = np.random.default_rng(seed)
        noise = gaussian_filter(generator.normal(size=(60, 80)), 4)
        pixels = (0, 130, 0) + noise[..., None] * (0, 500, 0) + generator.normal(0, 3, (60, 80, 3))
        rows, columns = np.ogrid[:60, :80]
        pixels[np.hypot(rows - 30, columns - generator.integers(30, 50)) < 14] = (220, 30, 30)
        write_image(f"{directory}/{seed}.png", pixels.clip(0, 255).astype(np.uint8))


def run_recipe_command(words):
    assert words[0] == "cocut"
    result = run_cli([*words[1:], "--method", "classic", "--quality", "fast", "--jobs", "1"])
    assert result.exit_code == 0, result.output


def test_yolo_recipe_gives_growing_dataset(write_image):
    first_run, training, second_run = read_recipe_commands("Sheep photos to a YOLO training run")
    write_disc_photos(write_image, "sheep", range(3))
    write_disc_photos(write_image, "more-sheep", range(3, 5))
    run_recipe_command(first_run)
    run_recipe_command(second_run)
    path = Path(dict(word.split("=") for word in training[3:])["data"])
    config = yaml.safe_load(path.read_text())
    assert config["names"] == ["sheep"]
    train, val = ((path.parent / config[key]).read_text().split() for key in ("train", "val"))
    assert sorted(train + val) == [f"./images/{seed}.png" for seed in range(5)]
    assert len(val) == 1
    for name in train + val:
        assert (path.parent / name).is_file()
        (line,) = (path.parent / "labels" / f"{Path(name).stem}.txt").read_text().splitlines()
        assert line.startswith("0 ")


def test_cutout_recipe_centres_product_on_white(write_image):
    (command,) = read_recipe_commands("Product photos to cut-outs on white")
    write_disc_photos(write_image, "products", range(2))
    run_recipe_command(command)
    pixels = np.array(Image.open("out/cutouts/0.png"))
    assert pixels.shape == (1600, 1600, 3)
    assert pixels[800, 800].tolist() == [220, 30, 30]
    assert (pixels[:60] == 255).all()
    assert (pixels[100, 100] == 255).all()
