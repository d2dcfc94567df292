"""The public functions for segmenting and ranking."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

import cocut.ranker.index.query as ranking
from cocut.coseg.classic.parameters import Parameters
from cocut.features.io.frame_listing import expand_clips
from cocut.features.io.photo import Photo
from cocut.inputs.photos import (
    AnyPath,
    ImageSource,
    PhotoSources,
    convert_to_photo,
    convert_to_photos,
)
from cocut.models.model import Model
from cocut.ranker.options import Options
from cocut.results import Partners, Result

# Segmentation's modules are imported where they are used, so that `rank_partners` starts sooner.
if TYPE_CHECKING:
    from cocut.inputs.run_inputs import RunInputs
    from cocut.inputs.seeds import Annotations, SeedImageSources


def rank_partners(
    query: ImageSource | Photo,
    pool: PhotoSources,
    k: int | None = None,
    *,
    frame_step: int = 1,
    method: str | None = None,
    model: AnyPath | Model | None = None,
    network: AnyPath | None = None,
    jobs: int | None = None,
    random_state: int = 0,
    progress: bool = False,
) -> Partners:
    """Find the photos of `pool` that will help most to segment `query`, best first.

    Parameters
    ----------
    query : path, array or PIL image. Of a clip the first frame, or one such as `clip.mp4/000012`.
    pool : the same, a directory, a list of any of these, or a dict of them by name.
        A directory's `index` is used and kept up to date.
    k : how many partners to return
    frame_step, method, model, network, jobs, random_state, progress : as in `segment`
    """
    options = Options(
        k=k,
        method=method,
        model=convert_model_argument(model),
        frame_step=frame_step,
        network=convert_to_optional_path(network),
        jobs=jobs,
        random_state=random_state,
        progress=progress,
    )
    name = Path(query).name if isinstance(query, str | os.PathLike) else "query"
    photo = expand_clips([convert_to_photo(query, name)])[0]
    if isinstance(pool, str | os.PathLike) and Path(pool).is_dir():
        result = ranking.rank_partners(photo, Path(pool), options)
    else:
        result = ranking.rank_partners(photo, convert_to_photos(pool), options)
    return Partners(**vars(result), options=options)


def index(
    pool: AnyPath,
    *,
    frame_step: int = 1,
    method: str | None = None,
    model: AnyPath | Model | None = None,
    network: AnyPath | None = None,
    jobs: int | None = None,
    progress: bool = False,
    scheduler: str | None = None,
) -> ranking.Indexed:
    """Index the directory `pool`, so that `rank_partners` on it describes only what has changed.

    Parameters
    ----------
    frame_step, method, model, network, jobs, progress, scheduler : as in `segment`
    """
    options = Options(
        method=method,
        model=convert_model_argument(model),
        frame_step=frame_step,
        network=convert_to_optional_path(network),
        jobs=jobs,
        progress=progress,
        scheduler=scheduler,
    )
    return ranking.index_pool(Path(pool), options)


def segment(
    photos: PhotoSources,
    *,
    pool: PhotoSources | None = None,
    scribbles: SeedImageSources | None = None,
    masks: SeedImageSources | None = None,
    annotations: Annotations | None = None,
    name: str | None = None,
    partners: str = "ranker",
    k: int | None = None,
    drop_absent: bool = False,
    min_area: int | None = None,
    fill_holes: bool = False,
    quality: str = "default",
    frame_step: int = 1,
    method: str | None = None,
    parameters: Parameters | None = None,
    model: AnyPath | Model | None = None,
    network: AnyPath | None = None,
    jobs: int | None = None,
    random_state: int = 0,
    progress: bool = False,
    scheduler: str | None = None,
) -> Result:
    """Cut the object that `photos` share, or the one that the seeds mark, out of each of them.

    Parameters
    ----------
    photos : a path, directory, array or PIL image, a list of these, or a dict of them by name.
        A video or a TIFF stack stands for its frames.
    pool : where partners come from, in the same forms; by default `photos`
    scribbles : a directory of strokes, or a dict of them by photo name, path or index.
        In an array, 0 is unmarked, 1 object and 2 background.
    masks : finished masks, in the same forms
    annotations : a labelme or COCO file, a directory of them, or a list of these
    name : the name of the unnamed object; by default "object"
    partners : "ranker", "embedding", "gist", "random", "all" or "none"
    k : exactly this many partners a photo; by default the ranker decides
    drop_absent : leave empty the mask of a photo that shares its object with no other
    min_area : remove predicted components and holes of fewer pixels; by default only specks
    fill_holes : fill predicted holes of any size
    quality : "fast", "default" or "best"
    frame_step : take every so many frames of a video or a TIFF stack
    method : "deep", or "classic", which needs no network; by default that of `model`
    parameters : those of the two papers, for the classic method
    model : a model from `train`, or its file; by default the shipped model
    network : a directory that holds the network's weights; by default they are downloaded once
    jobs : how many photos to work on at a time; by default one a core
    random_state : the seed of every random choice
    progress : show progress bars on stderr
    scheduler : the address of a Dask scheduler, whose workers are used in place of `jobs`
    """
    from cocut.inputs.run_inputs import load_run_inputs
    from cocut.output.objects import check_object_name, name_object

    options = Options(
        partners=partners,
        k=k,
        drop_absent=drop_absent,
        min_area=min_area,
        fill_holes=fill_holes,
        quality=quality,
        method=method,
        parameters=parameters,
        model=convert_model_argument(model),
        frame_step=frame_step,
        network=convert_to_optional_path(network),
        jobs=jobs,
        random_state=random_state,
        progress=progress,
        scheduler=scheduler,
    )
    inputs = load_run_inputs(photos, pool, scribbles, masks, annotations, frame_step=frame_step)
    check_object_name(name, {label for seed in inputs.seeds.values() for label in seed.names})
    return name_object(run_segmentation(inputs, options), name)


def run_segmentation(inputs: RunInputs, options: Options) -> Result:
    from cocut.ranker.pipeline import run as pipeline

    marks = inputs.editor_marks
    overrides = (
        marks.get_partner_overrides([*inputs.photos, *(inputs.pool or ())]) if marks else None
    )
    run = pipeline.segment_photos(
        inputs.photos,
        inputs.pool,
        inputs.seeds,
        options,
        partner_overrides=overrides,
        object_names=inputs.object_names,
    )
    return Result(**vars(run), inputs=inputs)


def convert_model_argument(model: AnyPath | Model | None) -> Path | Model | None:
    return model if isinstance(model, Model) else convert_to_optional_path(model)


def convert_to_optional_path(path: AnyPath | None) -> Path | None:
    return None if path is None else Path(path)
