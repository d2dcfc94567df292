"""The editor's JSON API and images."""

from functools import lru_cache
from http import HTTPStatus
from typing import Annotated

import msgspec
from flask import Blueprint, Response, abort, request

from cocut.editor.access import Credentials
from cocut.editor.discovery_routes import DiscoveryRoutes
from cocut.editor.export import get_current_inputs
from cocut.editor.export_form import ExportRequest, build_export_form
from cocut.editor.instance_edits import InstanceOperation, build_instance_marks
from cocut.editor.masks import (
    LabelMap,
    build_accepted_shapes,
    draw_instance_borders,
    renumber_labels,
)
from cocut.editor.serializers import Json, Serializer, compute_url_id
from cocut.editor.session import Session
from cocut.editor.worker import SegmentationWorker
from cocut.features.io.photo import Photo
from cocut.formats.encode import encode_jpeg
from cocut.formats.json_files import convert_json
from cocut.formats.raster import parse_points
from cocut.inputs.editor_edits import Edits, Shapes, build_seed, normalize_edits
from cocut.output.overlay import draw_overlay
from cocut.output.writer import check_output

THUMBNAIL_AREA = 320 * 240
THUMBNAIL_CACHE_SIZE = 400
IMAGE_AREAS = {"screen": 2_000_000, "full": 40_000_000}
IMAGE_JPEG_QUALITY = 92

ObjectKey = Annotated[str, msgspec.Meta(pattern="^[0-9a-f-]{1,36}$")]


class RequestedEdits(msgspec.Struct):
    marks: Shapes
    accepted: Shapes | LabelMap | None
    pinned: tuple[str, ...]
    rejected: tuple[str, ...]


class EditRequest(msgspec.Struct):
    revision: str  # of the edits that these replace
    edits: RequestedEdits


class InstanceRequest(msgspec.Struct, rename="camel"):
    operation: InstanceOperation
    points: list[tuple[float, float]]  # the pointer's path, in pixels of the photo
    label_map: LabelMap


class NameRequest(msgspec.Struct):
    name: str


class OrderRequest(msgspec.Struct):
    keys: list[str]


class RemoveRequest(msgspec.Struct):
    into: str | None  # the key of the object to merge into


class Routes:
    def __init__(
        self, session: Session, worker: SegmentationWorker, credentials: Credentials
    ) -> None:
        self._session, self._worker, self._credentials = session, worker, credentials
        self._serializer = Serializer(session, worker, credentials.nonce[:16])
        self._photos = {compute_url_id(photo): photo for photo in session.all_photos}
        self._read_thumbnail = lru_cache(THUMBNAIL_CACHE_SIZE)(Photo.read_preview)

    def create_blueprint(self) -> Blueprint:
        api = Blueprint("api", __name__)
        api.get("/state")(self.get_state)
        api.put("/objects")(self.reorder_objects)
        api.put("/objects/<key>")(self.set_object_name)
        api.delete("/objects/<key>")(self.remove_object)
        api.get("/export")(self.get_export_form)
        api.post("/export")(self.start_export)
        api.get("/photos/<photo_id>")(self.get_detail)
        api.put("/photos/<photo_id>")(self.save_edits)
        api.post("/photos/<photo_id>/open")(self.open_photo)
        api.get("/photos/<photo_id>/proposals/<int:x>/<int:y>")(self.get_proposals)
        api.post("/photos/<photo_id>/instances")(self.get_instance_marks)
        api.get("/photos/<photo_id>/thumbnail")(self.get_thumbnail)
        api.get("/photos/<photo_id>/<any(screen, full):size>")(self.get_image)
        api.register_blueprint(DiscoveryRoutes(self._session).create_blueprint())
        return api

    def get_state(self) -> Json:
        is_same_run = request.args.get("runId") == self._serializer.run_id
        since = request.args.get("since", -1, int) if is_same_run else -1
        with self._session.lock:
            state = self._serializer.serialize_state(since)
        return state | {"renewalKey": self._credentials.renewal_key}

    def set_object_name(self, key: str) -> list[Json]:
        key, body = convert_json(key, ObjectKey, "Invalid key"), _parse_body(NameRequest)
        with self._session.change_objects() as store:
            store.set_object_name(key, body.name)
            return self._serializer.serialize_objects()

    def reorder_objects(self) -> list[Json]:
        with self._session.change_objects() as store:
            store.reorder_objects(_parse_body(OrderRequest).keys)
            return self._serializer.serialize_objects()

    def remove_object(self, key: str) -> list[Json]:
        with self._session.change_objects() as store:
            store.remove_object(key, _parse_body(RemoveRequest).into)
            return self._serializer.serialize_objects()

    def get_export_form(self) -> Json:
        return build_export_form(self._session.output_directory)

    def start_export(self) -> Json:
        options = _parse_body(ExportRequest).to_save_options()
        check_output(get_current_inputs(self._session), self._session.output_directory, options)
        self._worker.request_export(options)
        return {}

    def get_detail(self, photo_id: str) -> Json:
        with self._session.lock:
            return self._serializer.serialize_photo(self._get_photo(photo_id))

    def open_photo(self, photo_id: str) -> Json:
        self._session.open_photo(self._get_editable_photo(photo_id))
        return self.get_detail(photo_id)

    def save_edits(self, photo_id: str) -> Json:
        """Idempotent: a request whose edits are already stored succeeds at any revision."""
        session, photo = self._session, self._get_editable_photo(photo_id)
        body = _parse_body(EditRequest)
        with session.lock:
            edits, stored_edits = (
                self._build_edits(photo, body.edits),
                session.store.get_edits(photo),
            )
            if edits != stored_edits and body.revision != stored_edits.compute_revision():
                abort(HTTPStatus.CONFLICT, "Not saved: this photo has been changed in another tab")
            session.save_edits(photo, edits)
            return self.get_detail(photo_id)

    def get_proposals(self, photo_id: str, x: int, y: int) -> list[Json]:
        photo = self._get_photo(photo_id)
        if x >= photo.shape[1] or y >= photo.shape[0]:
            abort(HTTPStatus.BAD_REQUEST, "The point is outside the photo")
        return msgspec.to_builtins(self._session.find_proposals(photo, (x, y)))

    def get_instance_marks(self, photo_id: str) -> list[Json]:
        """Stores nothing: the page adds the marks to the photo's edits."""
        photo, body = self._get_photo(photo_id), _parse_body(InstanceRequest)
        points = parse_points(body.points, photo.shape, min_count=1)
        is_fixed = self._session.store.get_edits(photo).has_imported_mask
        marks = build_instance_marks(body.operation, points, body.label_map, photo.shape, is_fixed)
        return msgspec.to_builtins(marks)

    def get_thumbnail(self, photo_id: str) -> Response:
        photo = self._get_photo(photo_id)
        image = self._read_thumbnail(photo, THUMBNAIL_AREA)
        if mask := self._session.masks.get(photo):
            keys = list(self._session.store.marks.names)
            image = draw_overlay(image, renumber_labels(mask.segmentation.labels, mask.keys, keys))
            draw_instance_borders(image, mask.segmentation.instance_labels)
        return _create_jpeg_response(encode_jpeg(image))

    def get_image(self, photo_id: str, size: str) -> Response:
        image = self._get_photo(photo_id).read_preview(IMAGE_AREAS[size])
        return _create_jpeg_response(encode_jpeg(image, quality=IMAGE_JPEG_QUALITY))

    def _get_editable_photo(self, photo_id: str) -> Photo:
        if (photo := self._get_photo(photo_id)) in self._session.pool_only_photos:
            abort(HTTPStatus.BAD_REQUEST, "A photo that is only in the pool cannot be edited")
        return photo

    def _get_photo(self, photo_id: str) -> Photo:
        return self._photos.get(photo_id) or abort(HTTPStatus.NOT_FOUND, "There is no such photo")

    def _build_edits(self, photo: Photo, requested: RequestedEdits) -> Edits:
        keys, accepted = self._session.store.marks.names, requested.accepted
        edits = Edits(requested.marks, None, requested.pinned, requested.rejected)
        edits = normalize_edits(edits, photo, keys)
        if isinstance(accepted, LabelMap):
            if not set(accepted.keys) <= keys.keys():
                abort(HTTPStatus.CONFLICT, "Not accepted: an object of this mask has been removed")
            has_alpha = self._session.load_preview(photo).alpha is not None
            accepted = build_accepted_shapes(photo, accepted, edits.active_marks, has_alpha)
        elif accepted:
            build_seed(photo, accepted)  # raises if a shape cannot be rasterized
        elif accepted is None:
            return edits
        return normalize_edits(msgspec.structs.replace(edits, accepted=accepted), photo, keys)


def _parse_body[Body](schema: type[Body]) -> Body:
    return convert_json(request.get_json(), schema, "Invalid request")


def _create_jpeg_response(content: bytes) -> Response:
    """An image's URL holds the run's token and the mask's hash, so a cached copy is never stale."""
    return Response(
        content, mimetype="image/jpeg", headers={"Cache-Control": "private, max-age=600"}
    )
