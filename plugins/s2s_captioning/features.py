"""Extracts a frozen CNN's features, and caches them on disk."""

import hashlib
import io
import tempfile
import time
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import batched
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from huggingface_hub import cached_assets_path
from numpy.typing import NDArray
from PIL import ImageOps
from tqdm.auto import tqdm

from s2s_captioning.images import ImageFeatures, open_image
from s2s_hub import UserError, toolkit
from s2s_hub.models import CaptionerModel, CaptionProcessor, EncoderOutput
from s2s_hub.toolkit import OnnxBackend, format_count, logger, write_atomically

_MIN_INT8_SIMILARITY = 0.95
_PROBE_IMAGE = np.arange(36, dtype=np.uint8).reshape(3, 4, 3) * 7


class ImageVariant(NamedTuple):
    path: str
    image_hash: str
    is_mirrored: bool


class FeatureCache:
    """The directory's name is a hash of the CNN and its preprocessing, and a file's name is the hash of its image."""

    def __init__(self, model: CaptionerModel, processor: CaptionProcessor, precision: str) -> None:
        self.model, self.processor, self.precision = model.eval(), processor, precision
        key = hashlib.sha256(repr((model.encoder.backbone, model.config.grid_size, precision)).encode())
        key.update(load_pixel_values(processor, [_PROBE_IMAGE]).numpy().tobytes())  # Covers all preprocessing settings.
        for weight in model.encoder.backbone.state_dict().values():
            key.update(weight.cpu().numpy().tobytes())
        self.directory = cached_assets_path("s2s-hub", "features", key.hexdigest()[:32])

    def get_path(self, variant: ImageVariant) -> Path:
        return self.directory / f"{variant.image_hash}{'-mirrored' if variant.is_mirrored else ''}.npy"

    def find_missing(self, variants: Sequence[ImageVariant]) -> list[ImageVariant]:
        return list({path: variant for variant in variants if not (path := self.get_path(variant)).exists()}.values())

    def extract_missing(self, variants: Sequence[ImageVariant], deadline: float) -> list[int]:
        """Extract features in order until `deadline`, and return the indices of the `variants` that are cached."""
        if missing := self.find_missing(variants):
            logger.info("Extracting the features of %s into %s.", format_count(len(missing), "image"), self.directory)
        with tqdm(total=len(missing), unit=" images", disable=None if missing else True, leave=False) as bar:
            for batch in batched(missing, self.get_batch_size(), strict=False):
                for variant, grid in zip(batch, self.extract(batch), strict=True):
                    np.save(content := io.BytesIO(), np.ascontiguousarray(grid.clip(-6e4, 6e4), np.float16))
                    _write_cache_file(self.get_path(variant), content.getvalue())
                bar.update(len(batch))
                if time.monotonic() > deadline:
                    break
        return [index for index, variant in enumerate(variants) if self.get_path(variant).exists()]

    def get_batch_size(self) -> int:
        return self.model.encoder.backbone_batch_size

    @torch.no_grad()
    def extract(self, variants: Sequence[ImageVariant]) -> NDArray[np.float32]:
        paths, _, mirror_flags = zip(*variants, strict=True)
        pixel_values = load_pixel_values(self.processor, paths, mirror_flags).to(self.model.device)
        with torch.autocast(self.model.device.type, torch.bfloat16, enabled=self.precision == "bf16"):
            return self.model.encoder.extract(pixel_values).float().cpu().numpy()


class QuantizedFeatureCache(FeatureCache):
    """Extracts with the int8 CNN of `export --int8`, on ONNX Runtime. Each core takes one image at a time."""

    def __init__(self, model: CaptionerModel, processor: CaptionProcessor) -> None:
        super().__init__(model, processor, "int8")

    @cached_property
    def backend(self) -> OnnxBackend:
        with tempfile.TemporaryDirectory() as directory:
            self.model.config.save_pretrained(directory)
            toolkit.export_image_features(self.model, self.processor, Path(directory))
            return OnnxBackend(Path(directory))

    def get_batch_size(self) -> int:
        return 16 * torch.get_num_threads()

    def extract(self, variants: Sequence[ImageVariant]) -> NDArray[np.float32]:
        def extract_one(variant: ImageVariant) -> NDArray[np.float32]:
            pixels = np.asarray(open_image(variant.path, self.processor.image_size))
            return backend.forward(pixels=(pixels[:, ::-1] if variant.is_mirrored else pixels)[None].copy())

        backend = self.backend  # Built before the threads start.
        return np.concatenate(backend.map_batches(extract_one, variants))

    def is_accurate(self, variants: Sequence[ImageVariant]) -> bool:
        """Compare with the unquantized features. Some CNNs quantize badly, or cannot be exported."""
        try:
            actual = torch.from_numpy(self.extract(variants))
        except Exception:  # The exporter and the quantizer have no common error type.
            logger.debug("The CNN cannot be quantized.", exc_info=True)
            return False
        expected = torch.from_numpy(super().extract(variants))
        return bool(torch.cosine_similarity(actual.flatten(1), expected.flatten(1)).mean() >= _MIN_INT8_SIMILARITY)


def load_pixel_values(
    processor: CaptionProcessor, images: Sequence[object], mirror_flags: Sequence[bool] = ()
) -> torch.Tensor:
    opened = [open_image(image, processor.image_size) for image in images]
    for index in np.flatnonzero(mirror_flags):
        opened[index] = ImageOps.mirror(opened[index])
    return processor(opened, return_tensors="pt")["pixel_values"]


def stack_features(features: Iterable[ImageFeatures]) -> torch.Tensor:
    return torch.from_numpy(np.stack([item.load() for item in features]))


@torch.inference_mode()
def extract_features(model: CaptionerModel, processor: CaptionProcessor, image: object) -> ImageFeatures:
    if isinstance(image, ImageFeatures):
        return image
    pixel_values = load_pixel_values(processor, [image]).to(model.device)
    return ImageFeatures(model.encoder.extract(pixel_values)[0].float().cpu().numpy())


@torch.inference_mode()
def encode_images(model: CaptionerModel, processor: CaptionProcessor, images: Sequence[object]) -> EncoderOutput:
    features = stack_features(extract_features(model, processor, image) for image in images)
    return model.encoder(features=features.to(model.device))


def cache_image(content: bytes) -> str:
    """Write an image that is embedded in a data set to the cache, to keep it out of memory, and return its path."""
    path = cached_assets_path("s2s-hub", "photos") / hashlib.sha256(content).hexdigest()
    if not path.is_file():
        _write_cache_file(path, content)
    return str(path)


def _write_cache_file(path: Path, content: bytes) -> None:
    try:
        with write_atomically(path) as temporary_path:  # A concurrent run may read it.
            temporary_path.write_bytes(content)
    except OSError as error:
        raise UserError(
            f"The cache {path.parent} cannot be written ({error.strerror}). Set HF_ASSETS_CACHE."
        ) from error
