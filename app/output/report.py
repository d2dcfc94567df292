"""HTML views of results: report.html, and the output of a notebook cell."""

import hashlib
import os
from base64 import b64encode
from collections import Counter
from collections.abc import Collection, Mapping
from functools import cache
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from cocut.features.io.photo import Photo
from cocut.formats import encode
from cocut.output.histogram import build_histograms
from cocut.output.messages import describe_presence, format_count
from cocut.output.objects import find_outlier_photos
from cocut.output.overlay import draw_overlay, get_css_colour
from cocut.output.pixel_size import PixelSize
from cocut.ranker.explanation import explain_partner, has_good_partner
from cocut.ranker.results import Ranking, RunResult, Segmentation

REPORT_FILENAME = "report.html"
THUMBNAIL_PREFIX = "report/"
THUMBNAIL_AREA_PIXELS = 420 * 315
MAX_NOTEBOOK_PHOTOS = 24  # their thumbnails are embedded in the notebook


def render_report(
    run: RunResult,
    mask_names: Mapping[Photo, str],
    pixel_size: PixelSize,
    accepted_photos: Collection[Photo],
) -> str:
    """Return report.html, which links to the thumbnails of its photos and external partners."""
    states = {segmentation.photo: describe_presence(segmentation) for segmentation in run.photos}
    outliers = find_outlier_photos(run)
    measured = [segmentation for segmentation in run.photos if segmentation.photo not in outliers]
    return _load_template(REPORT_FILENAME).render(
        run=run,
        states=states,
        histograms=build_histograms(measured, pixel_size),
        state_counts=Counter(states.values()),
        mask_links={photo: quote(os.fsencode(name)) for photo, name in mask_names.items()},
        get_thumbnail_name=get_thumbnail_name,
        compute_photo_id=compute_photo_id,
        get_css_colour=get_css_colour,
        accepted_photos=accepted_photos,
    )


def compute_photo_id(photo: Photo) -> str:
    return hashlib.sha256(os.fsencode(photo.path)).hexdigest()[:16]


def get_thumbnail_name(photo: Photo) -> str:
    return f"{THUMBNAIL_PREFIX}{compute_photo_id(photo)}.jpg"


def find_external_partners(run: RunResult) -> set[Photo]:
    """Return the partners in the report that have no segmentation in `run`."""
    partners = {p.photo for s in run.photos for p in s.partners}
    return partners - {segmentation.photo for segmentation in run.photos}


def encode_thumbnail(photo: Photo) -> bytes:
    return encode.encode_jpeg(photo.read_preview(THUMBNAIL_AREA_PIXELS))


def encode_overlay_thumbnail(segmentation: Segmentation) -> bytes:
    image = segmentation.photo.read_preview(THUMBNAIL_AREA_PIXELS)
    return encode.encode_jpeg(draw_overlay(image, segmentation.labels))


def render_notebook_run(run: RunResult) -> str:
    figures = [
        (encode_overlay_thumbnail(s), s.photo.name, _format_caption(s))
        for s in run.photos[:MAX_NOTEBOOK_PHOTOS]
    ]
    return _render_notebook(figures, len(run.photos))


def render_notebook_ranking(ranking: Ranking) -> str:
    figures = [(encode_thumbnail(ranking.query), ranking.query.name, "query")] + [
        (encode_thumbnail(p.photo), p.photo.name, f"score {p.score:.2f}: {explain_partner(p)}")
        for p in ranking.partners[:MAX_NOTEBOOK_PHOTOS]
    ]
    return _render_notebook(figures, len(ranking.partners) + 1)


def _format_caption(segmentation: Segmentation) -> str:
    state = "" if segmentation.present else f", {describe_presence(segmentation)}"
    return f"confidence {segmentation.confidence:.2f}{state}"


def _render_notebook(figures: list[tuple[bytes, str, str]], photo_count: int) -> str:
    return _load_template("notebook.html").render(
        figures=[(b64encode(jpeg).decode(), name, caption) for jpeg, name, caption in figures],
        omitted_count=photo_count - len(figures),
    )


@cache
def _load_template(name: str) -> Template:
    environment = Environment(
        loader=PackageLoader("cocut.output", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    functions = {
        "format_count": format_count,
        "explain_partner": explain_partner,
        "has_good_partner": has_good_partner,
    }
    return environment.get_template(name, globals=functions)
