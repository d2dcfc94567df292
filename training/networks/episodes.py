"""Batches of training groups: photos of one class, with distractors and simulated seeds."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from cocut.coseg.deep.inputs import EXEMPLAR_COUNT, SEED_CHANNELS, encode_seeds, sample_exemplars
from cocut.coseg.seed_masks import SeedMasks, build_seed_masks
from cocut.coseg.seeds import DEFAULT_OBJECT_NAME
from cocut.features.ops.resize import resize_image
from cocut.features.ops.vectors import l2_normalize
from cocut.training.data.synthetic_seeds import sample_seed, sample_stroke
from cocut.training.networks.recipe import Recipe
from cocut.training.networks.sources import IGNORE_LABEL
from cocut.training.networks.view_store import GRID, ViewStore
from cocut.training.networks.views import Target

# Each batch has one of these (photos a group, seeded photos among them), in turn.
GROUP_SHAPES = (
    *(
        (2, 0),
        (4, 1),
        (4, 0),
        (6, 3),
        (6, 0),
        (2, 1),
        (3, 0),
        (4, 2),
        (1, 0),
        (6, 3),
        (6, 0),
        (3, 1),
    ),
    *(
        (4, 0),
        (4, 3),
        (12, 0),
        (12, 6),
        (2, 0),
        (6, 1),
        (3, 0),
        (1, 1),
        (4, 0),
        (4, 2),
        (6, 0),
        (2, 1),
    ),
)
STROKE_SHAPE = (96, 96)
MIN_SHARED_AREA = 0.012  # fraction of a view; only seeds can name a smaller target
FULL_WEIGHT_AREA = 0.03  # smaller targets of real photos are drawn less often
NARROW_SEED_RATE = 0.4  # of seeded groups, whose seeds show one kind of their class
COMPETING_CLASS_RATE = 0.25  # of seeded groups, whose distractors all show one other class
SIMILAR_CLASS_COUNT = 4
BACKGROUND, FOREGROUND, IGNORED = range(3)


class Batch[Array](NamedTuple):
    """Arrays of shape (groups, photos, ...). The seeded photos come first in their group."""

    views: Array  # rows of the store
    is_flipped: Array
    label_tables: Array  # (256,) from a view's labels to BACKGROUND, FOREGROUND or IGNORED
    is_member: Array  # it shows the group's class; the others are distractors
    is_present: Array  # a member, with seeds or another member to say so
    is_defined: Array  # the group determines its mask
    seeds: Array  # as `encode_seeds` returns
    exemplar_indices: Array  # of the seeded photos only, as in `ExemplarSample`
    exemplar_labels: Array


class EpisodeSampler:
    """Samples the views of a store. A batch depends only on its index."""

    def __init__(self, store: ViewStore, recipe: Recipe) -> None:
        self.labels, self.records, self.recipe = store["labels"], store.read_records(), recipe
        self.cls_tokens = store["cls_tokens"].astype(np.float32)
        self.weights = dict([*recipe.sets.items(), *recipe.synthetic.items()])
        self.views_by_source: dict[str, list[int]] = defaultdict(list)
        self.groups: dict[bool, dict[str, list[tuple[int, Target]]]] = {
            False: defaultdict(list),
            True: defaultdict(list),
        }
        for view, (targets, _) in enumerate(self.records):
            for target in targets:
                source, *_, name = target.group.split("/")
                self.views_by_source[source].append(view)
                self.groups[True][target.group].append((view, target))
                is_shared = (
                    name == "shared"
                    if source in recipe.synthetic
                    else target.area >= MIN_SHARED_AREA
                )
                if is_shared and name not in recipe.stuff_classes:
                    self.groups[False][target.group].append((view, target))
        self.member_weights = {
            (is_seeded, name): np.transpose(
                [
                    (np.log(min(target.area / FULL_WEIGHT_AREA, 1)), target.is_dominant)
                    for _, target in members
                ]
            )
            for is_seeded, groups in self.groups.items()
            for name, members in groups.items()
        }
        self.frequencies = {is_seeded: self._weigh_groups(is_seeded) for is_seeded in (False, True)}
        self.class_embeddings = {
            name: self.cls_tokens[[view for view, _ in members]].mean(axis=0)
            for name, members in self.groups[False].items()
            if name.split("/")[0] in recipe.sets and len(members) > 2
        }

    def sample_batch(self, batch_index: int) -> Batch[np.ndarray]:
        rng = np.random.default_rng(batch_index)
        photo_count, seeded_count = GROUP_SHAPES[batch_index % len(GROUP_SHAPES)]
        names, frequencies = self.frequencies[seeded_count > 0]
        group_count = max(self.recipe.batch_size // photo_count, 1)
        chosen = rng.choice(len(names), group_count, p=frequencies)
        groups = [
            self._sample_group(names[index], photo_count, seeded_count, rng) for index in chosen
        ]
        return Batch(*map(np.stack, zip(*groups, strict=True)))

    def _weigh_groups(self, is_seeded: bool) -> tuple[list[str], np.ndarray]:
        """Within its source, a class counts as the square root of its size."""
        groups = {
            name: members for name, members in self.groups[is_seeded].items() if len(members) > 2
        }
        sources = np.array([name.split("/")[0] for name in groups])
        frequencies = np.sqrt([len(members) - 2 for members in groups.values()])
        for source, weights in self.weights.items():
            rows = sources == source
            frequencies[rows] *= (weights.seeded if is_seeded else weights.unseeded) / max(
                frequencies[rows].sum(), 1
            )
        return list(groups), frequencies / frequencies.sum()

    def _sample_members(
        self, name: str, count: int, seeded_count: int, rng: np.random.Generator
    ) -> list[tuple[int, Target]]:
        """Often all of them, as on a shortlist, or the seeded ones are nearest neighbours."""
        is_seeded = seeded_count > 0
        members = self.groups[is_seeded][name]
        log_weights, is_dominant = self.member_weights[is_seeded, name]
        if count == 1 and not is_seeded:
            log_weights = log_weights + 20 * is_dominant
        order = np.argsort(-log_weights - rng.gumbel(size=len(members)))
        if len(members) > 4 * count:
            has_narrow_seeds = is_seeded and rng.random() < NARROW_SEED_RATE
            if has_narrow_seeds or rng.random() < 0.5:
                order = order[:150]
                embeddings = self.cls_tokens[[members[index][0] for index in order]]
                ranking = np.argsort(-embeddings @ embeddings[0])
                if has_narrow_seeds:
                    nearest = ranking[:seeded_count]
                    order = np.concatenate([order[nearest], np.delete(order, nearest)])
                else:
                    order = rng.permutation(order[ranking[: 3 * count]])
        return [members[index] for index in np.resize(order, count)]

    def _sample_competing_class(self, name: str, rng: np.random.Generator) -> str | None:
        """Return another, often similar, class of the set, or None if its classes overlap."""
        source = name.split("/")[0]
        others = [key for key in self.class_embeddings if key.split("/")[0] == source]
        if name not in others or len(others) < 2 or not self.weights[source].has_distinct_classes:
            return None
        others.remove(name)
        embeddings = l2_normalize(np.stack([self.class_embeddings[key] for key in others]))
        order = np.argsort(-embeddings @ self.class_embeddings[name])
        return others[rng.choice(order[: SIMILAR_CLASS_COUNT if rng.random() < 0.6 else None])]

    def _sample_distractor(
        self, name: str, competing_class: str | None, rng: np.random.Generator
    ) -> tuple[int, Target | None] | None:
        """Return a view without the class `name`, and the object that it shows if it has one."""
        if competing_class:
            competitors = self.groups[competing_class not in self.groups[False]][competing_class]
            view, target = competitors[rng.integers(len(competitors))]
            return None if name in self.records[view][1] else (view, target)
        source = name.split("/")[0]
        if source in self.recipe.synthetic and rng.random() < 0.7:
            source = rng.choice([key for key in self.views_by_source if key in self.recipe.sets])
        views = self.views_by_source[source]
        view = views[rng.integers(len(views))]
        targets, classes = self.records[view]
        objects = (
            target
            for target in targets
            if target.is_dominant and target.group in self.groups[False]
        )
        return None if name in classes else (view, next(objects, None))

    def _sample_group(
        self, name: str, photo_count: int, seeded_count: int, rng: np.random.Generator
    ) -> Batch[np.ndarray]:
        members = self._sample_members(name, photo_count, seeded_count, rng)
        views = np.array([view for view, _ in members])
        is_dominant = np.array([target.is_dominant for _, target in members])
        tables = np.zeros((photo_count, 256), np.uint8)
        tables[:, members[0][1].labels] = FOREGROUND
        is_member = np.ones(photo_count, bool)

        mode = rng.random() if seeded_count else 1
        is_inverted = mode < 0.04 and all(target.area < 0.8 for _, target in members)
        is_negative_only = 0.04 <= mode < 0.1 and photo_count > 2 and name in self.groups[False]
        shows_object = seeded_count > 0 and not is_negative_only
        distractor_rate = 0.0 if is_inverted else float(rng.choice([0, 0, 0.15, 0.45]))
        competing_class = None
        if shows_object and not is_inverted and rng.random() < COMPETING_CLASS_RATE:
            # The distractors agree with each other, but only the seeds say what is present.
            competing_class = self._sample_competing_class(name, rng)
            distractor_rate = rng.choice([0.5, 1]) if competing_class else distractor_rate
        if not is_inverted and name.startswith("collage/") and rng.random() < 0.5:
            keys = (f"{name.rsplit('/', 1)[0]}/{other}" for other in ("rival", "shared"))
            competing_class = next(
                (key for key in keys if key != name and key in self.groups[True]), None
            )
            distractor_rate = 0.5 if competing_class else distractor_rate
        for slot in range(max(seeded_count, 1), photo_count):
            if rng.random() < distractor_rate and (
                distractor := self._sample_distractor(name, competing_class, rng)
            ):
                views[slot], target = distractor
                is_member[slot], is_dominant[slot], tables[slot] = (
                    False,
                    target is not None,
                    BACKGROUND,
                )
                if target and not shows_object:
                    tables[slot, target.labels] = FOREGROUND
                    is_dominant[slot] = target.is_dominant
                if competing_class and not shows_object:
                    break  # a second competitor would share its object with the first
        tables = FOREGROUND - tables if is_inverted else tables
        tables[:, IGNORE_LABEL] = IGNORED

        is_flipped = rng.random(photo_count) < 0.5
        seeds = np.zeros((photo_count, *GRID, len(SEED_CHANNELS)), np.float32)
        indices = np.zeros((seeded_count, EXEMPLAR_COUNT), np.int64)
        exemplar_labels = np.zeros((seeded_count, EXEMPLAR_COUNT, 4), np.float32)
        finished_rate = rng.choice([0, 0, 0, 0.4, 1, 1])
        for slot in range(seeded_count):
            labels = self.labels[views[slot], :, :: -1 if is_flipped[slot] else 1]
            if is_negative_only or (slot and rng.random() < 0.05):
                seeds[slot] = _sample_background_strokes(labels, tables[slot], rng)
            else:
                seeds[slot] = _sample_seeds(
                    tables[slot].take(labels), bool(rng.random() < finished_rate), rng
                )
            indices[slot], exemplar_labels[slot] = sample_exemplars(seeds[slot])
        is_present = is_member & (shows_object or is_member.sum() > 1)
        is_defined = shows_object | is_present | is_dominant
        return Batch(
            views,
            is_flipped,
            tables,
            is_member,
            is_present,
            is_defined,
            seeds,
            indices,
            exemplar_labels,
        )


def _sample_seeds(
    ground_truth: np.ndarray, is_complete: bool, rng: np.random.Generator
) -> np.ndarray:
    foreground = ground_truth == FOREGROUND
    if is_complete:
        return encode_seeds(
            SeedMasks(foreground, ground_truth == BACKGROUND, foreground & False, True), GRID
        )
    seed = sample_seed(resize_image(foreground, STROKE_SHAPE), rng)
    masks = build_seed_masks(seed, DEFAULT_OBJECT_NAME, STROKE_SHAPE)
    return encode_seeds(masks, GRID)


def _sample_background_strokes(
    labels: np.ndarray, table: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """A correction: strokes on another labelled object, or else anywhere off the target."""
    labels = labels[2::4, 2::4]
    background = table.take(labels) == BACKGROUND
    others = background & (labels > 0)
    region = others if others.mean() > 0.01 else background
    strokes = sample_stroke(region, rng) | sample_stroke(region, rng)
    return encode_seeds(SeedMasks(strokes & False, strokes, strokes & False), GRID)
