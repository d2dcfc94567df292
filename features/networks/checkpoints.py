"""Locating, downloading and verifying the published weights."""

import hashlib
import logging
import os
from dataclasses import dataclass
from pathlib import Path

from cocut.models.errors import CocutError
from cocut.models.shared_settings import SharedSettings

WEIGHTS_FILENAME = "model.safetensors"
MAX_TIMEOUT_SECONDS = 2_000_000  # a longer HF_HUB_ETAG_TIMEOUT overflows the socket selector

logger = logging.getLogger("cocut")
_hub_settings = SharedSettings()


@dataclass(frozen=True)
class Checkpoint:
    repository: str
    revision: str
    sha256: str
    megabytes: int
    relative_path: str  # inside the `--network` directory
    fallback_option: str  # the option that needs no such weights

    def fetch_weights(self, directory: Path | None = None) -> Path:
        """Return the verified file, from `directory`, from $COCUT_NETWORK, or else from the hub."""
        if local_directory := directory or os.environ.get("COCUT_NETWORK"):
            path = Path(local_directory, self.relative_path)
            if not path.is_file():
                raise CocutError(f"{path}: no such file; download it from {self._url}")
            if not self._has_valid_checksum(path):
                raise CocutError(f"{path}: damaged, or another file; replace it with {self._url}")
            return path
        for force_download in (False, True):  # the hub client does not verify its own cache
            if self._has_valid_checksum(path := self._download_weights(force_download)):
                return path
        raise self._create_download_error("the file arrived with a wrong checksum")

    @property
    def _url(self) -> str:
        return (
            f"https://huggingface.co/{self.repository}/resolve/{self.revision}/{WEIGHTS_FILENAME}"
        )

    def _has_valid_checksum(self, path: Path) -> bool:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest() == self.sha256

    def _download_weights(self, force_download: bool) -> Path:
        from huggingface_hub import constants, hf_hub_download

        state = "again, as the stored copy is damaged" if force_download else "once"
        logger.info("Getting %s (%d MB, %s).", self.repository, self.megabytes, state)
        try:
            with _hub_settings:
                _hub_settings.set_attribute(constants, "HF_HUB_DISABLE_TELEMETRY", True)
                timeout = min(constants.HF_HUB_ETAG_TIMEOUT, MAX_TIMEOUT_SECONDS)
                _hub_settings.set_attribute(constants, "HF_HUB_ETAG_TIMEOUT", timeout)
                path = hf_hub_download(
                    self.repository,
                    WEIGHTS_FILENAME,
                    revision=self.revision,
                    token=False,
                    force_download=force_download,
                )
        except Exception as error:  # the hub passes on its HTTP client's exception types
            raise self._create_download_error(_describe_root_cause(error)) from error
        return Path(path)

    def _create_download_error(self, cause: str) -> CocutError:
        return CocutError(
            f"could not download the network ({cause}). Try again; or save {self._url} "
            f"as DIR/{self.relative_path} and add --network DIR; or use {self.fallback_option}"
        )


def _describe_root_cause(error: BaseException) -> str:
    while error.__cause__:
        error = error.__cause__
    return str(error).strip().partition("\n")[0] or type(error).__name__


DINO = Checkpoint(
    "facebook/dinov2-small",
    "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
    88,
    WEIGHTS_FILENAME,
    "--method classic",
)
SAM = Checkpoint(
    "facebook/sam2.1-hiera-tiny",
    "de431c4043854a71d8101e17995dfe596bf101a5",
    "48c14467e5cf9e51870511feb72c89688e82dd74523142c0538b663e193ac2a7",
    156,
    f"sam2.1-hiera-tiny/{WEIGHTS_FILENAME}",
    "--quality fast",
)
