"""Loads a pretrained CNN and its image processor, by Hub id or directory."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

import torch
from transformers import AutoConfig, AutoModel, BaseImageProcessor, PreTrainedModel, ViTImageProcessorPil, logging
from transformers.models.auto.image_processing_auto import AutoImageProcessor

from s2s_hub import UserError
from s2s_hub.toolkit import wrap_errors

_DEFAULT_IMAGE_SIZE = 224


def load_image_processor(name: str) -> tuple[BaseImageProcessor, int]:
    """Return an image processor that only normalizes, and the image size that the CNN was trained on."""
    with _wrap_loading_errors(name):
        config = AutoConfig.from_pretrained(name, trust_remote_code=False)
        if config.model_type == "timm_wrapper":
            if not find_spec("timm"):
                raise UserError(f"The backbone {name} needs timm. Run `pip install timm`.")
            timm_config = config.pretrained_cfg  # timm's own processor cannot be saved without its model.
            processor = ViTImageProcessorPil(
                do_resize=False, image_mean=list(timm_config["mean"]), image_std=list(timm_config["std"])
            )
            return processor, timm_config["input_size"][-1]
        processor = AutoImageProcessor.from_pretrained(name, trust_remote_code=False, backend="pil")
    settings = json.loads(processor.to_json_string())
    size = settings.get("crop_size" if settings.get("do_center_crop") else "size") or {}
    processor.do_resize = processor.do_center_crop = False
    return processor, size.get("height") or size.get("shortest_edge") or _DEFAULT_IMAGE_SIZE


def load_backbone(name: str, image_size: int) -> tuple[PreTrainedModel, int]:
    """Return the CNN without its classification head, and the number of channels of its last feature map."""
    with _wrap_loading_errors(name):
        backbone, loading_info = AutoModel.from_pretrained(
            name, trust_remote_code=False, dtype=torch.float32, output_loading_info=True
        )
        with torch.no_grad():
            feature_map = backbone(torch.zeros(1, 3, image_size, image_size)).last_hidden_state
    if feature_map.ndim != 4:
        raise UserError(f"The backbone {name} gives no grid of features. Choose a CNN, such as microsoft/resnet-50.")
    if missing_keys := sorted(key for key in loading_info["missing_keys"] if not key.endswith("num_batches_tracked")):
        raise UserError(f"The backbone {name} lacks the weights {', '.join(missing_keys[:3])}.")
    backbone.config.name_or_path = ""  # A shared config must hold no local path.
    return backbone, feature_map.shape[1]


@contextmanager
def _wrap_loading_errors(name: str) -> Iterator[None]:
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()  # transformers would report the classification head's weights as unexpected.
    try:
        with wrap_errors(
            f"--set backbone takes a CNN's Hub id, or a directory with its weights and preprocessor_config.json. "
            f"{name} cannot be loaded"
        ):
            yield
    finally:
        logging.set_verbosity(verbosity)
