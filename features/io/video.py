"""Random access to the frames of a video, which is fast in ascending order."""

from bisect import bisect_right
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path

import av
import numpy as np

from cocut.features.io.decode import DecodedImage
from cocut.features.io.formats import MAX_PIXELS, TOO_LARGE_MESSAGE
from cocut.features.io.truncation import TRUNCATED_MESSAGE, is_truncated_container
from cocut.features.ops.resize import Shape, resize_image
from cocut.models.errors import PhotoReadError

# Other demuxers include playlists, which would open the files and URLs that they list.
DEMUXERS = "mov,matroska,avi,mpegts,mpeg,mpegvideo,flv,asf"

type TimedFrame = tuple[int, av.VideoFrame]  # with its presentation time


@dataclass(frozen=True)
class Video:
    """The frame table of a video. Times other than `timestamps` are in the stream's time base."""

    path: Path
    shape: Shape  # upright
    timestamps: list[float]
    frame_pts: list[int]  # ascending presentation times
    keyframes: list[tuple[int, int]]  # the presentation time and the decoding time of each

    @classmethod
    def scan(cls, path: Path) -> Video:
        """Read the times of all packets, and decode only the first frame."""
        with path.open("rb") as file:
            if is_truncated_container(file):
                raise PhotoReadError(str(path), TRUNCATED_MESSAGE)
        container, stream = _open_stream(path)
        with container:
            frame_pts, keyframes, time_base = set(), [], stream.time_base
            for pts, packet in _iterate_packets(container, stream):
                if packet.is_keyframe:
                    keyframes.append((pts, pts if packet.dts is None else packet.dts))
                if keyframes and pts >= keyframes[0][0] and not packet.is_discard:
                    frame_pts.add(pts)
        if not frame_pts:
            raise PhotoReadError(str(path), "damaged (it has no frames)")
        if packet.is_corrupt:
            raise PhotoReadError(str(path), TRUNCATED_MESSAGE)
        container, stream = _open_stream(path)
        with container:
            pixels = _convert_to_upright(next(_decode_from(container, stream, keyframes[0][0]))[1])
        ordered_pts = sorted(frame_pts)
        timestamps = [float((pts - ordered_pts[0]) * time_base) for pts in ordered_pts]
        return cls(path, pixels.shape[:2], timestamps, ordered_pts, sorted(keyframes))

    def open_reader(self) -> VideoReader:
        return VideoReader(self)


class VideoReader:
    """A decoder that stays at the frame that it last read."""

    def __init__(self, video: Video) -> None:
        self._video = video
        self._container, self._stream = _open_stream(video.path)
        self._frames: Iterator[TimedFrame] = iter(())
        self._current: TimedFrame | None = None
        self._following: TimedFrame | None = None

    def read_frame(self, index: int) -> DecodedImage:
        """Return the picture that a player shows at the time of frame `index`."""
        video, pts = self._video, self._video.frame_pts[index]
        keyframe = video.keyframes[bisect_right(video.keyframes, pts, key=itemgetter(0)) - 1]
        if not (self._current and keyframe[0] <= self._current[0] <= pts):
            self._current, self._following = self._seek_keyframe(*keyframe), None
        while self._current[0] < pts:
            self._following = self._following or next(self._frames, None)
            if not self._following or self._following[0] > pts:
                break  # the packet held a second field, or repeats the previous picture
            self._current, self._following = self._following, None
        _, frame = self._current
        if frame.is_corrupt:
            raise ValueError("the frame is incomplete")
        return resize_image(_convert_to_upright(frame), video.shape), None

    def close(self) -> None:
        self._container.close()

    def _seek_keyframe(self, pts: int, dts: int) -> TimedFrame:
        """Restart decoding at a keyframe, and return the first frame."""
        self._container.seek(dts, stream=self._stream)
        self._frames = _decode_from(self._container, self._stream, pts)
        if (first := next(self._frames, None)) and first[0] <= max(pts, self._video.frame_pts[0]):
            return first
        self.close()  # without an index, the demuxer may seek past the keyframe
        self._container, self._stream = _open_stream(self._video.path)
        self._frames = _decode_from(self._container, self._stream, pts)
        return next(self._frames)


def _open_stream(path: Path) -> tuple[av.container.InputContainer, av.VideoStream]:
    container = av.open(path, container_options={"format_whitelist": DEMUXERS})
    stream = container.streams.best("video")
    if not isinstance(stream, av.VideoStream) or not stream.codec_context:
        container.close()
        raise PhotoReadError(str(path), "it has no video stream that cocut can decode")
    codec = stream.codec_context
    if codec.width * codec.height > MAX_PIXELS:
        container.close()
        raise PhotoReadError(str(path), TOO_LARGE_MESSAGE)
    codec.thread_count = 1
    return container, stream


def _iterate_packets(
    container: av.container.InputContainer, stream: av.VideoStream
) -> Iterator[tuple[int, av.Packet]]:
    return ((packet.pts, packet) for packet in container.demux(stream) if packet.pts is not None)


def _decode_from(
    container: av.container.InputContainer, stream: av.VideoStream, keyframe_pts: int
) -> Iterator[TimedFrame]:
    """Yield the frames from a keyframe on. Earlier packets are skipped without decoding."""
    # AVI stores no presentation times, and for these codecs FFmpeg counts in decoding order.
    is_permuted = container.format.name == "avi" and stream.codec_context.name in ("h264", "hevc")
    pending_pts: deque[int] = deque()

    def decode_packet(packet: av.Packet | None) -> Iterator[TimedFrame]:
        for frame in stream.decode(packet):
            yield pending_pts.popleft() if is_permuted else frame.pts or 0, frame

    has_started = False
    for pts, packet in _iterate_packets(container, stream):
        # After the keyframe, a packet with an earlier time refers to frames before it.
        if pts >= keyframe_pts and (has_started := has_started or packet.is_keyframe):
            if is_permuted:
                pending_pts.append(pts)
            yield from decode_packet(packet)
    yield from decode_packet(None)  # flushes the decoder


def _convert_to_upright(frame: av.VideoFrame) -> np.ndarray:
    """Return RGB pixels, rotated and mirrored by the frame's display matrix."""
    pixels = frame.to_ndarray(format="rgb24", src_color_range=frame.color_range, threads=1)
    if side_data := frame.side_data.get("DISPLAYMATRIX"):
        (a, b), (c, d) = np.frombuffer(side_data, np.int32).reshape(3, 3)[:2, :2]
        if abs(b) > abs(a):  # (x, y) is displayed at (ax + cy, bx + dy)
            pixels, a, d = pixels.swapaxes(0, 1), c, b
        pixels = pixels[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1]
    return np.array(pixels, order="C")  # a copy, as the decoder may reuse the frame
