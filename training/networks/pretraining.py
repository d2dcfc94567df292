"""Building the deep model from labelled sets: its networks, then its cliques, then its heads."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

import msgspec

from cocut.features.networks.sam import Sam
from cocut.features.networks.sessions import prepare_network
from cocut.models.errors import CocutError
from cocut.models.model import Model
from cocut.ranker.methods.deep import DeepMethod
from cocut.ranker.options import Options
from cocut.ranker.parallel.executor import unpack_arguments
from cocut.ranker.parallel.local import ThreadExecutor
from cocut.ranker.parallel.threads import limit_threads
from cocut.training.data.dataset import build_dataset
from cocut.training.data.examples import Example, group_by
from cocut.training.fitting.model import fit_model
from cocut.training.networks.affinity_network import train_affinity_network
from cocut.training.networks.affinity_samples import iterate_affinity_samples
from cocut.training.networks.box_labels import label_boxes
from cocut.training.networks.clique_network import CliqueSample, train_clique_network
from cocut.training.networks.clique_samples import sample_group_cliques
from cocut.training.networks.episodes import EpisodeSampler
from cocut.training.networks.export import (
    AFFINITY_INPUT_SHAPES,
    CLIQUE_INPUT_SHAPES,
    SEMANTIC_INPUT_SHAPES,
    export_module,
    export_networks,
)
from cocut.training.networks.recipe import Recipe
from cocut.training.networks.semantic_network import train_semantic_network
from cocut.training.networks.sources import LabelledPhoto, list_labelled_photos
from cocut.training.networks.trainer import train_networks
from cocut.training.networks.validation_examples import (
    assign_classes,
    build_real_example,
    build_synthetic_examples,
)
from cocut.training.networks.view_store import ViewStore

LABELLING_SAM_SIDE = 384

logger = logging.getLogger("cocut")


def pretrain_model(
    data_directory: Path, recipe: Recipe, work_directory: Path, options: Options
) -> Model:
    """Return a new deep model. A call with the same `recipe` and `work_directory` resumes."""
    photos = [
        photo
        for name in recipe.sets
        for photo in list_labelled_photos(
            data_directory / name, recipe.excluded_classes, work_directory
        )
    ]
    training_photos = recipe.select_photos(photos)
    if not training_photos:
        raise CocutError(f"{data_directory}: no labelled photos in {', '.join(recipe.sets)}")
    graphs = _train_graphs(training_photos, recipe, work_directory, options)
    examples = prepare_validation_examples(photos, training_photos, recipe, options)
    method = DeepMethod.from_options(Model("deep", {}, graphs=graphs), options)
    dataset = build_dataset(
        method, examples, options.create_executor(), options.random_state, cluttered=False
    )
    graphs = {**graphs, "cliques": train_clique_graph(method, dataset.examples, options)}
    method = method.with_model(replace(method.model, graphs=graphs))
    threads = ThreadExecutor(options.jobs, options.progress)
    model = fit_model(method, dataset, dataset.training_examples, threads, options.random_state)
    return replace(model, about={**model.about, "recipe": msgspec.to_builtins(recipe)})


def _label_photos(photos: Sequence[LabelledPhoto], options: Options) -> None:
    if unlabelled := [photo for photo in photos if not photo.labels_path.exists()]:
        label = partial(label_boxes, Sam.prepare(options.network, LABELLING_SAM_SIDE))
        list(options.create_executor().imap(label, unlabelled, "Labelling boxes"))


def _train_graphs(
    photos: Sequence[LabelledPhoto], recipe: Recipe, work_directory: Path, options: Options
) -> dict[str, bytes]:
    _label_photos(photos, options)
    specs = recipe.plan_views(photos)
    digest = hashlib.sha256(repr(specs).encode()).hexdigest()[:16]
    store = ViewStore(work_directory / f"views-{digest}", prepare_network(options.network))
    store.fill(specs, options.create_executor())
    network_recipe = msgspec.structs.replace(recipe, validation_fraction=0)
    digest = hashlib.sha256(msgspec.json.encode(network_recipe)).hexdigest()[:16]
    with limit_threads():
        networks = train_networks(
            store, EpisodeSampler(store, recipe), recipe.steps, store.directory / f"{digest}.pt"
        )
        semantics = train_semantic_network(store, recipe)
        samples = list(iterate_affinity_samples(store, specs))
        affinities = train_affinity_network(samples, recipe.steps)
    return {
        "affinities": export_module(affinities, AFFINITY_INPUT_SHAPES),
        **export_networks(networks),
        "semantics": export_module(semantics, SEMANTIC_INPUT_SHAPES),
    }


def prepare_validation_examples(
    photos: Sequence[LabelledPhoto],
    training_photos: Sequence[LabelledPhoto],
    recipe: Recipe,
    options: Options,
) -> list[Example]:
    """Return examples of the photos that are neither in `training_photos` nor in the test split."""
    used = {photo.image_path for photo in training_photos}
    unused = [photo for photo in photos if photo.split != "test" and photo.image_path not in used]
    assignments = assign_classes(unused, recipe)
    _label_photos([photo for photo, _ in assignments], options)
    real = [build_real_example(photo, class_name, recipe) for photo, class_name in assignments]
    return real + build_synthetic_examples([photo for photo, _ in assignments], recipe)


def train_clique_graph(method: DeepMethod, examples: Sequence[Example], options: Options) -> bytes:
    groups = group_by(examples, lambda example: example.key).values()
    tasks = [
        (group, group[0].needs_seeds or index % 3 == 0, index) for index, group in enumerate(groups)
    ]
    sample = unpack_arguments(partial(sample_group_cliques, method))
    arrays = chain(*options.create_executor().imap(sample, tasks, "Proposing"))
    logger.info("Fitting the clique network.")
    network = train_clique_network([CliqueSample(*fields) for fields in arrays])
    return export_module(network, CLIQUE_INPUT_SHAPES)
