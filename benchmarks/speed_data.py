"""The photos of the speed benchmark. Where a set has too few, its photos are varied."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from io import BytesIO
from pathlib import Path

import av
import numpy as np
from PIL import Image, ImageOps

import cocut
from cocut.coseg.label_map import UNMARKED
from cocut.features.ops.vectors import l2_normalize
from cocut.ranker.index.file_table import FileTable, read_signatures
from cocut.ranker.index.pool_index import PoolIndex
from cocut.ranker.index.serialization import serialize_estimate
from cocut.ranker.methods.registry import create_method, resolve_model
from cocut.ranker.options import Options
from cocut.ranker.shortlist import find_shortlists
from cocut.training.metrics import compute_iou

GROUP_SIZE = 10  # photos of one object that come together
SEED_DIRECTORIES = ("scribbles", "other_scribbles")  # each marks one photo of every group
PHOTOS_PER_DIRECTORY = 1000  # photos in each directory of a large pool


@dataclass(frozen=True)
class LabelledSet:
    """A labelled set under `root`. Its `names` are GROUP/STEM."""

    root: Path
    names: Sequence[str]

    @property
    def images(self) -> Path:
        return self.root / "images"

    def photo(self, name: str) -> Path:
        return self.images / f"{name}.jpg"

    def read_ground_truth(self, name: str) -> np.ndarray:
        mask = np.asarray(Image.open(self.root / "masks" / f"{name}.png").convert("L"))
        return np.where(mask == 128, np.uint8(UNMARKED), mask > 128)

    def compute_mean_iou(
        self, output_directory: Path, names: Sequence[str] = (), seeds: str = ""
    ) -> float:
        """The mean J of the masks under `out`, on the photos that `seeds` does not mark."""
        files = {name: f"{name}.png" for name in names or self.names}
        ious = [
            compute_iou(
                np.asarray(Image.open(output_directory / "masks" / file)) > 0,
                self.read_ground_truth(name),
            )
            for name, file in files.items()
            if not (seeds and (self.root / seeds / file).exists())
        ]
        return 100 * float(np.mean(ious))


def interleave_groups(source: Path, only_group: str | None) -> list[tuple[Path, int]]:
    """Return photos and their indices in their groups, GROUP_SIZE at a time, scribbled first."""
    groups = sorted(path for path in (source / "images").iterdir() if path.is_dir())
    groups = [source / "images" / only_group] if only_group else groups
    entries = []
    for group, rank in zip(groups, np.random.default_rng(0).permutation(len(groups)), strict=True):
        files = sorted(
            group.iterdir(),
            key=lambda path: (not _get_sibling_path(path, "scribbles").exists(), path),
        )
        for index, file in enumerate(files):
            entries.append((index // GROUP_SIZE, len(files) < GROUP_SIZE, rank, index, file))
    return [(file, index) for *_, index, file in sorted(entries)]


def _get_sibling_path(photo: Path, directory_name: str) -> Path:
    return photo.parents[2] / directory_name / photo.parent.name / f"{photo.stem}.png"


def write_labelled_set(
    source: Path, root: Path, count: int, megapixels: float | None = None, group: str | None = None
) -> LabelledSet:
    files, names = interleave_groups(source, group), []
    for number in range(count):
        variant, (file, index) = number // len(files), files[number % len(files)]
        names.append(name := f"{file.parent.name}/{file.stem}_{variant}")
        layers = {f"images/{name}.jpg": file, f"masks/{name}.png": _get_sibling_path(file, "masks")}
        if (
            not variant
            and index < len(SEED_DIRECTORIES)
            and _get_sibling_path(file, "scribbles").exists()
        ):
            layers[f"{SEED_DIRECTORIES[index]}/{name}.png"] = _get_sibling_path(file, "scribbles")
        for target, path in layers.items():
            (root / target).parent.mkdir(parents=True, exist_ok=True)
            _load_variant(path, variant, megapixels, path == file).save(root / target, quality=95)
    return LabelledSet(root, names)


def _load_variant(
    path: Path, variant: int, megapixels: float | None, is_photo: bool
) -> Image.Image:
    """Each further variant is cropped a little more, and every other one is mirrored."""
    image = ImageOps.crop(Image.open(path), 4 * variant)
    image = ImageOps.mirror(image) if variant % 2 else image
    scale = (1e6 * megapixels / (image.width * image.height)) ** 0.5 if megapixels else 1
    if is_photo:
        return ImageOps.scale(image.convert("RGB"), scale)
    return ImageOps.scale(image, scale, Image.Resampling.NEAREST)


def write_video(photo: Path, path: Path, frame_count: int) -> None:
    """Write a clip that pans across `photo` by two pixels a frame."""
    image = np.asarray(Image.open(photo))
    height, width = image.shape[0] // 2 * 2, image.shape[1] // 2 * 2
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", 25, options={"preset": "ultrafast"})
        stream.cctx.height, stream.cctx.width = height, width
        for index in range(frame_count):
            pixels = np.ascontiguousarray(np.roll(image, 2 * index, axis=1)[:height, :width])
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels)))
        container.mux(stream.encode())


def write_indexed_pool(real: LabelledSet, pool: Path, count: int, queries: Sequence[Path]) -> None:
    """Write an indexed directory of `count` files, made without `count` passes of the network.

    The files are thumbnails. Each row has the embedding of one of the `real` photos, with noise.
    Only the rows that the `queries` shortlist get an estimate, since no other is read.
    """
    index = PoolIndex(create_method(resolve_model(Options()), Options()))
    estimates = [index.load_estimate(cocut.Photo(name, real.photo(name))) for name in real.names]
    names = _write_thumbnails(real, pool, count)
    embeddings = np.resize([estimate.descriptor.embedding for estimate in estimates], (count, 384))
    noise = np.random.default_rng(0).standard_normal(embeddings.shape, np.float32)
    embeddings, signatures = l2_normalize(embeddings + 0.02 * noise), read_signatures(pool)
    hashes = np.array([f"{number:064x}" for number in range(count)], "S64")
    table = FileTable(
        names, np.array([signatures[name] for name in names]), hashes, hashes, embeddings
    )
    cache = index.method.cache
    cache.write(index.get_table_path(pool), table.to_arrays())
    descriptors = [index.load_descriptor(cocut.Photo(path.name, path)) for path in queries]
    for row in np.concatenate([*find_shortlists(descriptors, embeddings, hashes)]):
        estimate, digest = estimates[row % len(estimates)], hashes[row].decode()
        descriptor = replace(estimate.descriptor, fingerprint=digest, embedding=embeddings[row])
        cache.write(
            index.get_estimate_path(digest),
            serialize_estimate(replace(estimate, descriptor=descriptor)),
        )


def _write_thumbnails(real: LabelledSet, pool: Path, count: int) -> list[str]:
    thumbnails = [BytesIO() for _ in real.names]
    for name, thumbnail in zip(real.names, thumbnails, strict=True):
        Image.open(real.photo(name)).resize((32, 24)).save(thumbnail, "JPEG")
    names = [
        f"{number // PHOTOS_PER_DIRECTORY:04}/photo_{number:07}.jpg" for number in range(count)
    ]
    for number, name in enumerate(names):
        if not number % PHOTOS_PER_DIRECTORY:
            (pool / name).parent.mkdir(parents=True)
        (pool / name).write_bytes(thumbnails[number % len(thumbnails)].getvalue())
        os.utime(pool / name, (1e9, 1e9))
    return names
