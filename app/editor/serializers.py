"""The session as the JSON that the page reads. Call these with the session's lock held."""

import hashlib
import os
from dataclasses import asdict, dataclass

import msgspec

from cocut.editor.session import Session
from cocut.editor.worker import SegmentationWorker
from cocut.features.io.photo import Photo
from cocut.output.overlay import get_css_colour
from cocut.ranker.discovery import DiscoveredObject
from cocut.ranker.explanation import NO_GOOD_PARTNER_MESSAGE, explain_partner, has_good_partner
from cocut.ranker.results import Partner

CUTOUT_COUNT = 3  # that the page shows of a discovered object

Json = dict[str, object]


def compute_url_id(photo: Photo) -> str:
    """Identify `photo` in URLs by a hash of its name, so that no request holds a file path."""
    return hashlib.sha256(os.fsencode(photo.name)).hexdigest()[:16]


@dataclass(frozen=True)
class Serializer:
    session: Session
    worker: SegmentationWorker
    run_id: str  # tells a page that the server has restarted, and so has the session's clock

    def serialize_state(self, since: int) -> Json:
        """Include only the photos that changed after the clock was `since`."""
        session, worker, export = self.session, self.worker, self.worker.export
        changed_photos = [photo for photo, clock in session.photo_clocks.items() if clock > since]
        return {
            "runId": self.run_id,
            "clock": session.clock,
            "photos": list(map(self._serialize_row, changed_photos)),
            "objects": self.serialize_objects(),
            "busy": worker.is_busy,
            "progress": (progress := worker.progress) and asdict(progress),
            "error": worker.error,
            "markNext": list(map(compute_url_id, worker.mark_next)),
            "discoveredObjects": session.discovered_objects
            and list(map(_serialize_discovered_object, session.discovered_objects)),
            "export": {
                "status": export.get_status(session.edit_version),
                "paths": list(map(str, export.paths)),
                "error": export.error,
            },
        }

    def serialize_objects(self) -> list[Json]:
        return [
            {"key": key, "name": name, "colour": get_css_colour(number)}
            for number, (key, name) in enumerate(self.session.store.marks.names.items(), 1)
        ]

    def serialize_photo(self, photo: Photo) -> Json:
        mask, edits = self.session.masks.get(photo), self.session.store.get_edits(photo)
        partners = mask.segmentation.partners if mask else ()
        is_unhelpful = partners and not has_good_partner(partners)
        return {
            "row": self._serialize_row(photo),
            "height": photo.shape[0],
            "width": photo.shape[1],
            "revision": edits.compute_revision(),
            "edits": msgspec.to_builtins(edits),
            "mask": mask and mask.serialize(),
            "partners": list(map(_serialize_partner, partners)),
            "partnerWarning": NO_GOOD_PARTNER_MESSAGE if is_unhelpful else None,
        }

    def _serialize_row(self, photo: Photo) -> Json:
        session, keys = self.session, list(self.session.store.marks.names)
        mask, edits = session.masks.get(photo), session.store.get_edits(photo)
        return {
            "id": compute_url_id(photo),
            "name": photo.name,
            "runId": self.run_id,
            "clock": session.photo_clocks[photo],
            # Versions the thumbnail, whose colours depend on the order of the objects.
            "maskHash": mask and mask.content_hash + bytes(map(keys.index, mask.keys)).hex(),
            "confidence": mask and float(mask.segmentation.confidence),
            "presence": mask and mask.presence,
            "isPreview": bool(mask and mask.is_preview),
            "isInPoolOnly": photo in session.pool_only_photos,
            "marked": bool(edits.marks),
            "imported": edits.has_imported_mask,
            "accepted": edits.accepted is not None,
            "skipped": session.skip_reasons.get(photo),
        }


def _serialize_discovered_object(discovered: DiscoveredObject) -> Json:
    examples = list(discovered.cutouts)[:CUTOUT_COUNT]
    return {"photoCount": len(discovered.photos), "exampleIds": list(map(compute_url_id, examples))}


def _serialize_partner(partner: Partner) -> Json:
    explanation = explain_partner(partner)
    return {
        "name": partner.photo.name,
        "gain": explanation.format_gain(),
        "reasons": explanation.reasons,
    }
