// Pure functions on marks, which are labelme shapes in photo pixels.

export const BACKGROUND = "_background_";
const MIN_BOX_SIDE_PX = 3;

export const isBox = (mark) => mark.shape_type === "rectangle";
export const isRegion = (mark) => mark.shape_type === "polygon";
export const isImportedMark = (mark) => Boolean(mark.flags?.imported);
export const isInstanceMark = (mark) => Boolean(mark.flags?.instance);
const isAbsenceFlag = (mark) => Boolean(mark.flags?.absent);

/** A mark that gives `label` to the pixels inside the polygon `points`. */
export const createRegionMark = (label, points) => ({ label, shape_type: "polygon", points, flags: { partial: true } });

/** `marks` without the last one, or without the last split or join. An imported mask is kept. */
export function removeLastGesture(marks) {
  const last = marks.at(-1);
  if (!last || isImportedMark(last)) return marks;
  return isInstanceMark(last) ? marks.filter((mark) => !isInstanceMark(mark)) : marks.slice(0, -1);
}

export const hasAbsenceFlag = (marks, label) => marks.some((mark) => isAbsenceFlag(mark) && mark.label === label);
export const removeAbsenceFlag = (marks, label) => marks.filter((mark) => !(isAbsenceFlag(mark) && mark.label === label));

/** The flag hides the other marks of `label`, and keeps them. */
export function toggleAbsenceFlag(marks, label) {
  if (hasAbsenceFlag(marks, label)) return removeAbsenceFlag(marks, label);
  return [...marks, { label, shape_type: "point", points: [[0, 0]], flags: { absent: true } }];
}

/** The marks that are drawn. The mask itself shows the imported ones and the instances. */
export function getVisibleMarks(marks) {
  const absentLabels = new Set(marks.filter(isAbsenceFlag).map((mark) => mark.label));
  return marks.filter((mark) => !absentLabels.has(mark.label) && !isImportedMark(mark) && !isInstanceMark(mark));
}

/** The vertices of a box or a region. */
export function getCorners(mark) {
  if (isRegion(mark)) return mark.points;
  const [[x0, y0], [x1, y1]] = [mark.points[0], mark.points.at(-1)];
  return [[x0, y0], [x1, y0], [x1, y1], [x0, y1]];
}

const getDistance = ([x0, y0], [x1, y1]) => Math.hypot(x0 - x1, y0 - y1);

/** The same polyline, with its points at most `step` apart. */
function resamplePolyline(points, step) {
  return points.flatMap((end, index) => {
    const start = points[index - 1] ?? end;
    const count = Math.max(1, Math.ceil(getDistance(start, end) / step));
    const interpolate = (fraction) => start.map((value, axis) => value + (end[axis] - value) * fraction);
    return Array.from({ length: count }, (_, sample) => (sample + 1 === count ? end : interpolate((sample + 1) / count)));
  });
}

/** The strokes that remain of `mark` without the points for which `isRemoved` holds. */
function splitStroke(mark, step, isRemoved) {
  const runs = [[]];
  for (const point of resamplePolyline(mark.points, step)) {
    if (isRemoved(point)) runs.push([]);
    else runs.at(-1).push(point.map(Math.round));
  }
  if (runs.length === 1) return [mark];
  return runs.filter((run) => run.length).map((points) => ({ ...mark, points }));
}

/** The marks that remain of `mark` inside the photo. */
export function clipMark(mark, { width, height }) {
  if (!isBox(mark)) {
    return splitStroke(mark, mark.radius, ([x, y]) => x < 0 || y < 0 || x >= width || y >= height);
  }
  const clamp = (value, size) => Math.min(Math.max(value, 0), size - 1);
  const [start, end] = mark.points.map(([x, y]) => [clamp(x, width), clamp(y, height)]);
  const isDegenerate = start.some((value, axis) => Math.abs(value - end[axis]) < MIN_BOX_SIDE_PX);
  return isDegenerate ? [] : [{ ...mark, points: [start, end] }];
}

/** `marks` without what the stroke `eraser` covers. A box or a region is removed if its edge is touched. */
export function eraseMarks(marks, eraser) {
  const step = eraser.radius / 2;
  const centres = resamplePolyline(eraser.points, step);
  const visibleMarks = new Set(getVisibleMarks(marks));
  return marks.flatMap((mark) => {
    if (!visibleMarks.has(mark)) return [mark];
    const maxDistance = eraser.radius + (mark.radius ?? 0);
    const isTouched = (point) => centres.some((centre) => getDistance(point, centre) <= maxDistance);
    if (!isBox(mark) && !isRegion(mark)) return splitStroke(mark, step, isTouched);
    const corners = getCorners(mark);
    return resamplePolyline([...corners, corners[0]], step).some(isTouched) ? [] : [mark];
  });
}
