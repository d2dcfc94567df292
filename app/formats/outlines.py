"""Polygons around a mask. A hole is kept by a bridge, a zero-width cut to the enclosing contour."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import cv2
import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from scipy.spatial import Delaunay

type Polygon = np.ndarray  # (N, 2) integer x and y, N >= 3
type Bridge = tuple[int, int]  # indices into the concatenated points of several polygons


def trace_polygons(mask: np.ndarray) -> list[Polygon]:
    """Return one polygon per 8-connected component, through the indices of its border pixels.

    A rasterizer that includes the outline, as those of labelme and YOLO do, restores `mask`.
    """
    return [_remove_collinear_points(polygon) for polygon in _trace_bridged_contours(mask)]


def trace_corner_polygons(mask: np.ndarray) -> list[Polygon]:
    """Return one polygon per component along the pixels' edges, for COCO's rasterizer."""
    contours = _trace_bridged_contours(mask.repeat(2, axis=0).repeat(2, axis=1))
    return [_remove_collinear_points((contour + 1) // 2) for contour in contours]


def merge_polygons(polygons: Sequence[Polygon]) -> Polygon:
    """Join `polygons` into one, by the bridges of a minimum spanning tree over their points."""
    if len(polygons) == 1:
        return polygons[0]
    points = np.concatenate(polygons)
    # The tree is a subgraph of the Delaunay triangulation, which collinear points alone lack.
    distant_points = (points.max() + 1) * np.array([(-9, -9), (9, -9), (0, 9)])
    triangles = Delaunay(np.r_[points, distant_points]).simplices
    edges = triangles[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)
    edges = edges[edges.max(axis=1) < len(points)]
    lengths = np.linalg.norm(points[edges[:, 0]] - points[edges[:, 1]], axis=1)
    return _join_polygons(polygons, edges[np.argsort(lengths, kind="stable")].tolist())[0]


def _trace_bridged_contours(mask: np.ndarray) -> list[np.ndarray]:
    contours, hierarchy = cv2.findContours(
        mask.astype(np.uint8), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_NONE
    )
    polygons = [contour.reshape(-1, 2) for contour in contours]
    is_hole = hierarchy[0, :, 3] >= 0
    if not is_hole.any():
        return polygons
    return _join_polygons(polygons, _iterate_hole_bridges(mask, polygons, is_hole))


def _iterate_hole_bridges(
    mask: np.ndarray, contours: Sequence[np.ndarray], is_hole: np.ndarray
) -> Iterator[Bridge]:
    """Yield bridges from each hole's top straight up to the next contour, so within `mask`."""
    indices = defaultdict(list)
    for index, point in enumerate(np.concatenate(contours).tolist()):
        indices[*point].append(index)
    offset = 0
    for contour, needs_bridge in zip(contours, is_hole, strict=True):
        if needs_bridge:
            top_index = int(contour[:, 1].argmin())
            x, y = contour[top_index].tolist()
            run_length = int(np.append(mask[y::-1, x], False).argmin())
            yield from ((offset + top_index, end) for end in indices[x, y + 1 - run_length])
        offset += len(contour)


def _join_polygons(polygons: Sequence[np.ndarray], bridges: Iterable[Bridge]) -> list[np.ndarray]:
    """Splice `polygons` along each of `bridges` whose ends are not connected yet."""
    lengths = np.array([len(polygon) for polygon in polygons])
    starts, points = np.cumsum(lengths) - lengths, np.concatenate(polygons)
    owners = np.repeat(np.arange(len(polygons)), lengths).tolist()
    # Circular linked lists, whose nodes refer to `points`. A bridge duplicates both of its ends.
    point_indices, successors = list(range(len(points))), list(range(1, len(points) + 1))
    for start, length in zip(starts.tolist(), lengths.tolist(), strict=True):
        successors[start + length - 1] = start
    components = DisjointSet(range(len(polygons)))
    for first, second in bridges:
        if components.merge(owners[first], owners[second]):
            point_indices += [first, second]
            successors += [successors[first], successors[second]]
            successors[first], successors[second] = len(successors) - 1, len(successors) - 2
    joined = []
    for component in components.subsets():
        nodes = [int(starts[min(component)])]
        while successors[nodes[-1]] != nodes[0]:
            nodes.append(successors[nodes[-1]])
        joined.append(points[[point_indices[node] for node in nodes]])
    return joined


def _remove_collinear_points(points: np.ndarray) -> Polygon:
    """Drop repeated points and those within a straight edge. A dot or line is padded to three."""
    is_distinct = (points != np.roll(points, 1, axis=0)).any(axis=1)
    if not is_distinct.any():
        return points[[0, 0, 0]]
    points = points[is_distinct]
    directions = np.sign(points - np.roll(points, 1, axis=0))  # all are multiples of 45 degrees
    points = points[(directions != np.roll(directions, -1, axis=0)).any(axis=1)]
    return points if len(points) > 2 else points[[0, 1, 1]]
