"""The part of the editor's API that offers the discovered objects."""

from dataclasses import dataclass
from http import HTTPStatus

import msgspec
import numpy as np
from flask import Blueprint, Response, abort, request

from cocut.editor.serializers import Json, compute_url_id
from cocut.editor.session import Session
from cocut.formats.encode import encode_jpeg
from cocut.formats.raster import CroppedMask
from cocut.inputs.editor_edits import Edits, normalize_edits
from cocut.output.discovery import build_stroke_shapes
from cocut.ranker.discovery import DiscoveredObject

CUTOUT_BACKGROUND = np.array([216, 220, 226], np.uint8)  # white and black objects show on it


@dataclass(frozen=True)
class DiscoveryRoutes:
    session: Session

    def create_blueprint(self) -> Blueprint:
        api = Blueprint("discovery", __name__, url_prefix="/discovery")
        api.route("", methods=["POST", "DELETE"])(self.set_requested)
        api.get("/<int:index>")(self.get_marks)
        api.get("/<int:index>/<photo_id>")(self.get_cutout)
        return api

    def set_requested(self) -> Json:
        self.session.set_discovery_requested(request.method == "POST")
        return {}

    def get_marks(self, index: int) -> list[Json]:
        """Return each example photo's strokes as marks of the object `key`. Stores nothing."""
        key, keys, entries = request.args["key"], self.session.store.marks.names, []
        for photo, strokes in self._get_object(index).strokes.items():
            edits = normalize_edits(Edits(tuple(build_stroke_shapes(strokes, key))), photo, keys)
            entries.append({"id": compute_url_id(photo), "marks": msgspec.to_builtins(edits.marks)})
        return entries

    def get_cutout(self, index: int, photo_id: str) -> Response:
        for photo, cutout in self._get_object(index).cutouts.items():
            if compute_url_id(photo) == photo_id:
                image = np.where(cutout[..., 3:] > 0, cutout[..., :3], CUTOUT_BACKGROUND)
                window = CroppedMask.around(cutout[..., 3] > 0, margin=2).window
                return Response(encode_jpeg(image[window]), mimetype="image/jpeg")
        return abort(HTTPStatus.NOT_FOUND, "There is no such example")

    def _get_object(self, index: int) -> DiscoveredObject:
        objects = self.session.discovered_objects or ()
        if index >= len(objects):
            abort(HTTPStatus.NOT_FOUND, "There is no such discovered object")
        return objects[index]
