"""Lay out the test split of the training sets as groups that `cocut evaluate` reads.

Usage: python benchmarks/held_back_sets.py DATA OUTPUT

`coco` has the classes that training sees, and `coco_unseen` those that the recipe excludes; SAM
makes their masks from the boxes, at a larger size than cocut runs it. `voc` has true masks.
"""

import shutil
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
from PIL import Image

from cocut.features.networks.sam import Sam
from cocut.training.networks.box_labels import label_boxes
from cocut.training.networks.recipe import MIN_CLASS_AREA, load_recipe
from cocut.training.networks.sources import IGNORE_LABEL, list_labelled_photos

RECIPE_PATH = Path(__file__).parents[1] / "models/deep_recipe.json"
MIN_GROUP_SIZE, MAX_GROUP_SIZE = 6, 8
SAM_SIDE = 672


def write_groups(photos, is_selected_class, directory, sam):
    groups = defaultdict(list)
    for photo in photos:
        for name, area in photo.measure_class_areas().items():
            if area > MIN_CLASS_AREA and is_selected_class(name):
                groups[name].append(photo)
    for name, members in groups.items():
        for photo in members[:MAX_GROUP_SIZE] if len(members) >= MIN_GROUP_SIZE else ():
            label_boxes(sam, photo)
            labels = photo.read()[1]
            label = next(label for label, other in photo.classes.items() if other == name)
            mask = np.select([labels == label, labels == IGNORE_LABEL], [255, 128]).astype(np.uint8)
            for kind in ("images", "masks"):
                (directory / kind / name).mkdir(parents=True, exist_ok=True)
            shutil.copy(photo.image_path, directory / "images" / name)
            Image.fromarray(mask).save(directory / "masks" / name / f"{photo.image_path.stem}.png")
            if photo.instances_path.is_file():
                (directory / "instances" / name).mkdir(parents=True, exist_ok=True)
                shutil.copy(photo.instances_path, directory / "instances" / name)


def main(data_directory, output_directory):
    excluded, sam = load_recipe(RECIPE_PATH).excluded_classes, Sam.prepare(None, SAM_SIDE)
    coco, voc = (
        list(list_labelled_photos(data_directory / name, (), output_directory / "labels"))
        for name in ("coco_boxes", "voc")
    )
    for name, photos, splits, is_selected_class in (
        ("coco", coco, ["test"], lambda name: name not in excluded),
        ("coco_unseen", coco, ["test", "validation"], excluded.__contains__),
        ("voc", voc, ["test"], lambda name: True),
    ):
        photos = [photo for photo in photos if photo.split in splits]
        write_groups(photos, is_selected_class, output_directory / name, sam)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
